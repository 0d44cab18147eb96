"""What a map file says about itself."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hsizoo.data.classes import Classes
from hsizoo.data.provenance import pack, unpack
from hsizoo.data.source import Grid, Source
from hsizoo.data.tiles import Tile
from hsizoo.errors import HSIZooError

FORMAT_VERSION = 1

Layers = tuple[str, ...]  # the names of a map's float32 bands; none for a map of class ids
TileWriter = Callable[[Tile, np.ndarray], None]


@dataclass(eq=False)
class MapHeader:
    """Stored inside a map, so that it can be scored fairly when the model is moved or gone.

    Attributes:
        model: The name of the model that made the map.
        classes: The model's classes.
        shape: The map's rows and columns as written. A GIS keeps the header when it clips a map.
        grid: Its georeferencing as written.
        training_pixels: (n, 2) rows and columns that the model was trained on. They are known only
            after the last tile, so writers store the header last.
    """

    model: str
    classes: Classes
    shape: tuple[int, ...]
    grid: Grid | None
    training_pixels: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))

    def dumps(self) -> str:
        """JSON, in ASCII."""
        return json.dumps(
            {
                "format_version": FORMAT_VERSION,
                "model": self.model,
                "classes": self.classes.rows(),
                "training_pixels": pack(self.training_pixels.T),
                "shape": self.shape,
                "grid": self.grid and self.grid._asdict(),
            }
        )

    @classmethod
    def loads(cls, text: str) -> "MapHeader":
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise HSIZooError("This map was written by a newer hsizoo. Upgrade hsizoo.")
        points = unpack(stored["training_pixels"]).reshape(2, -1).T
        grid = stored["grid"] and Grid(tuple(stored["grid"]["transform"]), stored["grid"]["crs"])
        classes = Classes.from_rows(stored["classes"])
        return cls(stored["model"], classes, tuple(stored["shape"]), grid, points)

    def trained(self, raster: Source, among: np.ndarray) -> np.ndarray:
        """The training pixels `among` a boolean map of `raster`, which may have been regridded."""
        as_written, result = np.zeros(self.shape, bool), np.zeros_like(among)
        as_written[*self.training_pixels.T] = True
        if self.grid and raster.grid and (raster.grid, raster.shape[:2]) != (self.grid, self.shape):
            from hsizoo.io.geo import pixels_under

            points = np.argwhere(among)
            inside, there = pixels_under(points, raster.grid, self.grid, self.shape)
            result[*points[inside].T] = as_written[*there.T]
        elif raster.shape[:2] == self.shape:
            result = as_written & among
        elif len(self.training_pixels):
            raise HSIZooError(
                f"{raster.files[0]} was cut from a map without georeferencing, so its training "
                "pixels cannot be found. Score the whole map."
            )
        return result
