"""Maps for scripts: a plain .npy file, with the header as a second array that `np.load` skips."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from hsizoo.data.scene import Scene
from hsizoo.data.tiles import Tile
from hsizoo.io.maps.header import MapHeader, TileWriter


@contextmanager
def writer(path: Path, scene: Scene, header: MapHeader, proba: bool) -> Iterator[TileWriter]:
    if proba:
        open_memmap(path, "w+", np.float32, (*scene.shape[:2], len(header.classes)))
    else:
        open_memmap(path, "w+", header.classes.dtype, scene.shape[:2])

    def write(tile: Tile, values: np.ndarray) -> None:
        open_memmap(path, "r+")[tile] = values  # mapped anew, so that written pages are let go

    yield write
    with path.open("ab") as file:
        np.save(file, np.bytes_(header.dumps()))


def read(path: Path) -> tuple[np.ndarray, MapHeader | None]:
    with path.open("rb") as file:
        values = np.load(file)
        if file.tell() == path.stat().st_size:
            return values, None
        return values, MapHeader.loads(np.load(file).item())
