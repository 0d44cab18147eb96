"""A hyperspectral cube with its labels and band metadata."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from hsizoo.data.classes import Classes, PerClass
from hsizoo.data.labels import LabelMap, no_label_values
from hsizoo.data.memory import array_source
from hsizoo.data.nodata import dead_bands, has_data, valid_pixels
from hsizoo.data.source import Grid, Source, check_size
from hsizoo.data.tiles import Tile, bounding_tile, cells, cover
from hsizoo.data.wavelengths import nanometres
from hsizoo.errors import HSIZooError, check_count

_SAMPLE_PIXELS = 2**16
_SAMPLE_SIDE = 32


class Scene:
    """A cube, with optional labels. The cube is neither copied nor changed.

    A pixel has no data if a usable band holds NaN, an infinity, -9999 or `nodata`, or if all of
    them are zero. Such pixels get no class, and stay out of statistics, training and their
    neighbours' windows.

    Args:
        cube: A (rows, columns, bands) array or an xarray `DataArray`, in any units.
        labels: (rows, columns) of class ids.
        wavelengths: The centre of each band, in nm.
        class_names: A dict by id, or one name per class in ascending order of id.
        nodata: A further value that marks missing data.
        class_colors: `#rrggbb` colours, given like `class_names`.
        unlabelled: Label values besides 0 that mean "no label".
        zero_is_class: Take the label 0 as a class.
        band_axis: The cube's band axis. By default the last, unless only the first fits the
            labels' shape or the number of wavelengths.

    Attributes:
        dataset: The name of the public data set that this is, or `None`.
        files: The files that the cube and the labels were read from.

    Example:
        ```python
        scene = Scene(cube, labels, wavelengths=nm, class_names={1: "Wheat", 4: "Water"})
        ```
    """

    def __init__(
        self,
        cube: ArrayLike | Source,
        labels: ArrayLike | LabelMap | None = None,
        *,
        wavelengths: ArrayLike | None = None,
        class_names: PerClass | None = None,
        nodata: float | None = None,
        class_colors: PerClass | None = None,
        unlabelled: ArrayLike = (),
        zero_is_class: bool = False,
        band_axis: int | None = None,
    ) -> None:
        if not isinstance(cube, Source):
            cube = array_source(cube, band_axis, labels, wavelengths)
        check_size(cube.shape)
        given: dict[str, Any] = {"notes": list(cube.notes)}
        if wavelengths is not None:
            given["wavelengths"] = nanometres(wavelengths, "", given["notes"])
        if nodata is not None:
            given["nodata"] = nodata
        self.source = replace(cube, **given)
        if labels is not None and not isinstance(labels, LabelMap):
            blank = no_label_values(unlabelled, zero_is_class)
            labels = LabelMap(labels, names=class_names, colors=class_colors, unlabelled=blank)
        self._truth = None if labels is None else self._fitting(labels)
        self.dataset: str | None = None
        self.files: tuple[Path, ...] = self.source.files + (() if labels is None else labels.files)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.shape))
        if self._truth is None:
            return f"<Scene {size}, no labels>"
        return f"<Scene {size}, {self._truth.labelled.sum():,} labels, {len(self.classes)} classes>"

    @property
    def name(self) -> str | None:
        """The data set's name or the cube's path, if it has either."""
        return self.dataset or next(map(str, self.source.files), None)

    @property
    def shape(self) -> tuple[int, int, int]:
        """(rows, columns, bands), counting every band, usable or not."""
        return self.source.shape

    @property
    def wavelengths(self) -> np.ndarray | None:
        """The band centres in nm, or `None`."""
        return self.source.wavelengths

    @property
    def grid(self) -> Grid | None:
        """The affine `transform` and the `crs` of a georeferenced scene, or `None`."""
        return self.source.grid

    @property
    def labels(self) -> np.ndarray | None:
        """(rows, columns) of class ids, read-only, or `None`."""
        return None if self._truth is None else self._truth.values

    @property
    def classes(self) -> Classes:
        """The ids, names and colours of the classes in the labels."""
        return Classes.of([]) if self._truth is None else self._truth.classes

    @property
    def class_names(self) -> dict[int, str]:
        """Class names by id."""
        return self.classes.name_of

    @property
    def truth(self) -> LabelMap:
        """The labels, for work that cannot do without them."""
        if self._truth is None:
            raise HSIZooError("The scene has no labels. Give them with `labels` or --labels.")
        return self._truth

    def with_labels(self, labels: LabelMap) -> "Scene":
        """The same cube with other labels."""
        scene = copy.copy(self)  # with the sample, which is costly to read again
        scene._truth, scene.files = self._fitting(labels), self.source.files + labels.files
        return scene

    def _fitting(self, labels: LabelMap) -> LabelMap:
        if labels.shape != self.shape[:2]:
            raise HSIZooError(
                f"The labels have shape {labels.shape}, but the cube has shape {self.shape}, "
                "read as (rows, columns, bands)."
            )
        return labels

    def crop(self, tile: Tile) -> "Scene":
        """A part of the scene, on its own grid."""
        grid = None if self.grid is None else self.grid.of_tile(tile)
        source = replace(self.source, pixels=self.source.stored(tile), grid=grid)
        return Scene(source, None if self._truth is None else self._truth.only(tile))

    def read(self, tile: Tile | None = None, halo: int = 0) -> np.ndarray:
        """The cube, or a tile of it, as new float32 (rows, columns, bands) with NaN for no-data.

        A file's scale factors are applied. A `halo` adds that many pixels on every side; those
        beyond the scene are NaN.
        """
        return self.source.read((tile or self.source.extent).grown(halo))

    def around(self, mask: np.ndarray, halo: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Read only the surroundings of a mask's pixels, a piece at a time.

        Yields the piece of the cube with its halo, then the mask's pixels in it as (n, 2)
        positions within the piece, then the same as positions in the scene.
        """
        for cell in cells(mask, halo):
            points = np.argwhere(mask[cell]) + cell.origin
            box = bounding_tile(points)
            yield self.read(box, halo), points - box.origin + halo, points

    def spectra(self, mask: np.ndarray) -> np.ndarray:
        """The (n, bands) spectra under a boolean map, in the order of `cube[mask]`."""
        return self.windows(mask, 1)[..., 0, 0]

    def windows(self, mask: np.ndarray, size: int) -> np.ndarray:
        """The (n, bands, size, size) windows round the pixels of a boolean map, in the same order.

        They are what a patch model takes, with NaN for no-data and beyond the border.
        """
        check_count("size", size)
        if np.shape(mask) != self.shape[:2]:
            raise HSIZooError(f"The mask must have shape {self.shape[:2]}, not {np.shape(mask)}.")
        order = np.flatnonzero(mask)
        result = np.empty((len(order), self.shape[2], size, size), np.float32)
        for piece, local, points in self.around(mask, size // 2):
            every = sliding_window_view(piece, (size, size), axis=(0, 1))
            rows = np.searchsorted(order, points @ [self.shape[1], 1])
            result[rows] = every[*(local - size // 2).T]
        return result

    def with_data(self, mask: np.ndarray) -> np.ndarray:
        """The pixels of a boolean map where the cube has data."""
        result = np.zeros_like(mask)
        for piece, local, points in self.around(mask, 0):
            result[*points.T] = valid_pixels(piece[*local.T], self.usable_bands)
        return result

    @cached_property
    def sample(self) -> list[np.ndarray]:
        """Small patches from all over the scene, with 65,536 pixels of data if it has as many."""
        tiles, good = list(cover(self.shape, _SAMPLE_SIDE, _SAMPLE_SIDE)), self.good_bands
        order = np.random.default_rng(0).permutation(len(tiles))
        patches, count = [], 0
        while count < _SAMPLE_PIXELS and len(order):
            batch, order = np.split(order, [-((count - _SAMPLE_PIXELS) // _SAMPLE_SIDE**2)])
            for index in sorted(batch):  # in the file's order, so that its blocks are decoded once
                patch = self.read(tiles[index])
                if found := int(has_data(patch.compress(good, axis=-1)).sum()):
                    patches.append(patch)
                    count += found
        return patches

    @cached_property
    def sample_spectra(self) -> np.ndarray:
        """The (n, bands) spectra of the sample's pixels that have some data."""
        parts = [patch[has_data(patch.compress(self.good_bands, -1))] for patch in self.sample]
        return np.concatenate([np.empty((0, self.shape[2]), np.float32), *parts])

    @cached_property
    def usable_bands(self) -> np.ndarray:
        """A mask of the bands that are not marked as bad, nor constant or missing in the sample."""
        usable = self.good_bands
        usable[usable] = ~dead_bands(self.sample_spectra.compress(usable, axis=-1))
        return usable

    @property
    def good_bands(self) -> np.ndarray:
        """A mask of the bands that the file does not mark as bad."""
        bad = self.source.bad_bands
        return np.ones(self.shape[2], bool) if bad is None else ~bad
