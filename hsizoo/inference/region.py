"""The unit of work of `predict`: a whole scene on one machine, or a part of it on a worker."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hsizoo.data.bands import BandMatch
from hsizoo.data.provenance import HALO, brightness
from hsizoo.data.source import Source
from hsizoo.data.stream import stream
from hsizoo.data.tiles import Tile, cover, reading_shape, trimmed
from hsizoo.devices import Device
from hsizoo.inference.classifier import Classifier
from hsizoo.inference.outputs import Output
from hsizoo.models import HSIModel

_MIN_PIXELS, _MAX_PIXELS = 48**2, 2**20  # of a worker's part
_MAX_SHARE = 4  # a GPU's tiles are in the host's memory too


class Finished(NamedTuple):
    """A tile, its part of the map, and if asked for its brightness with a halo of `HALO`."""

    tile: Tile
    values: np.ndarray
    brightness: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Region:
    """Pixels to classify, with all that this takes except the model.

    Attributes:
        source: The raster.
        area: The pixels, in the map's rows and columns.
        bands: How the model's bands are made from the raster's.
        output: The kind of map.
        device: Where to compute, on the machine that does.
        tile_size: As in `predict`.
        bright_bands: The bands whose sum finds training pixels again, if those are wanted.
        origin: Where the raster's first pixel lies in the map.
    """

    source: Source
    area: Tile
    bands: BandMatch
    output: Output
    device: Device
    tile_size: int | None
    bright_bands: np.ndarray | None
    origin: tuple[int, int] = (0, 0)

    def tiles(self, model: HSIModel) -> Iterator[Finished]:
        """Read and classify the area, one tile at a time."""
        classifier = Classifier(model, self.bands, self.output, self.device)
        halo, origin = max(model.halo, HALO), np.array(self.origin)

        def convert(spectra: np.ndarray) -> np.ndarray:
            values = classifier.prepared(spectra, spare=1)
            if self.bright_bands is not None:
                values[..., -1] = brightness(spectra, self.bright_bands)
            return values

        area, share = self.area.shifted(-origin), min(classifier.room, _MAX_SHARE)
        for tile, piece in stream(self.source, halo, self.tile_size, convert, area, share):
            values = classifier.piece(trimmed(piece[..., :-1], halo - model.halo))
            light = None
            if self.bright_bands is not None:
                light = np.nan_to_num(trimmed(piece[..., -1], halo - HALO))
            del piece  # before the next is read
            yield Finished(tile.shifted(origin), values, light)

    def all_tiles(self, model: HSIModel) -> list[Finished]:
        return list(self.tiles(model))

    def parts(self, count: int, halo: int) -> list["Region"]:
        """A whole scene's region as about `count` for workers, unless those would be mostly halo.

        A worker reads a file itself. Of a cube in memory, it is sent its own window.
        """
        source, halo = self.source, max(halo, HALO)
        pixels = min(max(source.shape[0] * source.shape[1] // count, _MIN_PIXELS), _MAX_PIXELS)
        shape = reading_shape(source.shape, source.block, pixels)
        height, width = (side * -(-4 * halo // side) for side in shape)
        if self.tile_size is not None:
            height = width = self.tile_size
        areas = cover(source.shape, height, width)
        parts = [replace(self, area=area, tile_size=None) for area in areas]
        return parts if source.path else [part._with_own_window(halo) for part in parts]

    def _with_own_window(self, halo: int) -> "Region":
        window = self.area.grown(halo).clipped(self.source.shape)
        source = replace(self.source, pixels=self.source.pixels[tuple(window)])
        return replace(self, source=source, origin=(window.rows.start, window.cols.start))
