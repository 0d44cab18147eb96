"""Maps for scripts: a plain .npy file, with the header as a second array that `np.load` skips."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from hsizoo.data.scene import Scene
from hsizoo.data.source import Source
from hsizoo.io.mapped import MappedArray
from hsizoo.io.maps.header import Layers, MapHeader, TileWriter


def files(path: Path) -> list[Path]:
    return [path]


@contextmanager
def writer(path: Path, scene: Scene, header: MapHeader, layers: Layers) -> Iterator[TileWriter]:
    dtype = np.dtype(np.float32) if layers else header.classes.dtype
    shape = (*scene.shape[:2], len(layers) or 1)
    offset = open_memmap(path, "w+", dtype, shape if shape[2] > 1 else shape[:2]).offset
    yield MappedArray(path, dtype, offset, shape, (0, 1, 2)).write
    with path.open("ab") as file:
        np.save(file, np.bytes_(header.dumps()))


def read(path: Path) -> Source:
    values = open_memmap(path, "r")
    source = Source(np.atleast_3d(values), files=(path,))
    with path.open("rb") as file:
        if file.seek(values.offset + values.nbytes) < path.stat().st_size:
            source.map_header = np.load(file).item().decode()
    return source
