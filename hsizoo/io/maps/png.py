"""Maps for looking at: a picture with a legend."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hsizoo.data.scene import Scene
from hsizoo.io.maps.header import Layers, MapHeader, TileWriter


def files(path: Path) -> list[Path]:
    return [path]


@contextmanager
def writer(path: Path, scene: Scene, header: MapHeader, layers: Layers) -> Iterator[TileWriter]:
    from hsizoo.plots.maps import save_map_picture

    values = np.empty(scene.shape[:2], header.classes.dtype)
    yield values.__setitem__
    save_map_picture(path, values, None, header.classes)
