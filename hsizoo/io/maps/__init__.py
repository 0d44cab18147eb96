"""Map files, with one module for each format."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from hsizoo.atomic import staged
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError, reading
from hsizoo.io.maps.header import MapHeader, TileWriter

__all__ = ["MapHeader", "TileWriter", "check_map_path", "open_map", "read_map"]

_FORMATS = {".tif": "geotiff", ".tiff": "geotiff", ".npy": "npy", ".png": "png"}


def check_map_path(path: Path, inputs: Iterable[Path], proba: bool) -> None:
    """Refuse, before any work is done, a path that a map cannot or must not be written to."""
    _format(path)
    if proba and path.suffix.lower() == ".png":
        raise HSIZooError("A PNG cannot hold probabilities. Write them to a .tif or .npy file.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise HSIZooError(f"{path} is an input, and the map would replace it. Choose another name.")


@contextmanager
def open_map(path: Path, scene: Scene, header: MapHeader, proba: bool) -> Iterator[TileWriter]:
    """Yield a function that writes tiles. The file appears only once the block has succeeded."""
    with (
        staged(path.parent) as scratch,
        _format(path).writer(scratch / path.name, scene, header, proba) as write,
    ):
        yield write


def read_map(path: Path) -> tuple[np.ndarray, MapHeader | None]:
    """A map's values, and its header if hsizoo wrote it."""
    if path.suffix.lower() == ".png":
        raise HSIZooError(f"{path} is a picture. To score a map, write it as .tif or .npy.")
    with reading(path):
        return _format(path).read(path)


def _format(path: Path) -> ModuleType:
    if path.suffix.lower() not in _FORMATS:
        raise HSIZooError(f"A map's name must end in one of {', '.join(_FORMATS)}, unlike {path}.")
    return import_module(f"{__name__}.{_FORMATS[path.suffix.lower()]}")
