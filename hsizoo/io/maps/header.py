"""What a map file says about itself."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsizoo.data.classes import Classes
from hsizoo.data.provenance import pack, unpack
from hsizoo.data.tiles import Tile
from hsizoo.errors import HSIZooError

FORMAT_VERSION = 1

TileWriter = Callable[[Tile, np.ndarray], None]


@dataclass(frozen=True, eq=False)
class MapHeader:
    """Stored inside a map, so that it can be scored fairly when the model is moved or gone.

    Attributes:
        model: The name of the model that made the map.
        classes: The model's classes.
        training_pixels: (n, 2) rows and columns of this map that the model was trained on.
    """

    model: str
    classes: Classes
    training_pixels: np.ndarray

    def dumps(self) -> str:
        """JSON, in ASCII."""
        return json.dumps(
            {
                "format_version": FORMAT_VERSION,
                "model": self.model,
                "classes": self.classes.rows(),
                "training_pixels": pack(self.training_pixels.T),
            }
        )

    @classmethod
    def loads(cls, text: str) -> "MapHeader":
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise HSIZooError("This map was written by a newer hsizoo. Upgrade hsizoo.")
        points = unpack(stored["training_pixels"]).reshape(2, -1).T
        return cls(stored["model"], Classes.from_rows(stored["classes"]), points)
