"""Map files. Each format's module has `files`, the paths that a map takes up, and a `writer`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from hsizoo.atomic import protect_inputs, staged
from hsizoo.data.scene import Scene
from hsizoo.data.source import Source
from hsizoo.errors import HSIZooError, reading
from hsizoo.io.maps import npy
from hsizoo.io.maps.header import Layers, MapHeader, TileWriter
from hsizoo.io.rasters import open_raster

__all__ = ["MapHeader", "TileWriter", "check_map_path", "open_map", "read_map"]

_FORMATS = {
    ".tif": "geotiff",
    ".tiff": "geotiff",
    ".img": "envi",
    ".hdr": "envi",
    ".npy": "npy",
    ".png": "png",
}


def check_map_path(path: Path, inputs: Collection[Path], fractions: bool) -> None:
    """Refuse, before any work is done, a path that a map cannot or must not be written to."""
    files = _format(path).files(path)
    if fractions and path.suffix.lower() == ".png":
        raise HSIZooError("A PNG cannot hold probabilities. Write them to a .tif or .npy file.")
    protect_inputs(files, inputs)
    if _FORMATS[path.suffix.lower()] == "envi":
        data, header, _ = files
        if data.exists() != header.exists() or any(
            source.resolve().with_suffix("") == data.resolve().with_suffix("") for source in inputs
        ):
            raise HSIZooError(
                f"{header} would clash with another raster's files. Choose another name."
            )
    if path.suffix.lower() != ".png" and _holds_other_data(files[0]):
        raise HSIZooError(f"{files[0]} exists and is not an earlier map. Choose another name.")


def _holds_other_data(path: Path) -> bool:
    """Whether a file is there that hsizoo did not write. An empty one holds nothing to lose."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return read_map(path)[1] is None
    except HSIZooError:
        return True


@contextmanager
def open_map(path: Path, scene: Scene, header: MapHeader, layers: Layers) -> Iterator[TileWriter]:
    """Yield a function that writes tiles. The file appears only once the block has succeeded."""
    with (
        staged(path.parent) as scratch,
        _format(path).writer(scratch / path.name, scene, header, layers) as write,
    ):
        yield write
    Path(f"{path}.ovr").unlink(missing_ok=True)  # a GIS's overviews of the map that was replaced


def read_map(path: Path) -> tuple[Source, MapHeader | None]:
    """A map's raster, and its header if hsizoo wrote it."""
    with reading(path):
        source = npy.read(path) if path.suffix.lower() == ".npy" else open_raster(path)
        if source.format == "PNG" and source.shape[2] > 1:
            raise HSIZooError(f"{path} is a picture. To score a map, write it as .tif or .npy.")
        header = None if source.map_header is None else MapHeader.loads(source.map_header)
    if header is not None and source.grid is None and source.shape[:2] == header.shape:
        source.grid = header.grid
    return source, header


def _format(path: Path) -> ModuleType:
    if path.suffix.lower() not in _FORMATS:
        raise HSIZooError(f"A map's name must end in one of {', '.join(_FORMATS)}, unlike {path}.")
    return import_module(f"{__name__}.{_FORMATS[path.suffix.lower()]}")
