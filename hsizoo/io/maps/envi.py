"""Maps for ENVI: a Classification file, as `.img` with its `.hdr`."""

import base64
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import rasterio.shutil

from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError
from hsizoo.io import gdal, geo
from hsizoo.io.envi import open_envi
from hsizoo.io.maps import geotiff
from hsizoo.io.maps.header import Layers, MapHeader, TileWriter

# A header has no way to escape the characters that delimit its lists.
_INERT = str.maketrans(",{}", "，｛｝")  # noqa: RUF001


def files(path: Path) -> list[Path]:
    return [path.with_suffix(".img"), path.with_suffix(".hdr"), path.with_suffix(".img.aux.xml")]


@contextmanager
def writer(path: Path, scene: Scene, header: MapHeader, layers: Layers) -> Iterator[TileWriter]:
    """GDAL writes a true Classification header only when it copies, so it copies a blank map."""
    data, text, sidecar = files(path)
    classes = header.classes
    names = {id_: name.translate(_INERT) for id_, name in classes.name_of.items()}
    inert = replace(header, classes=replace(classes, names=tuple(names.values())))
    layers = tuple(name.translate(_INERT) for name in layers)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with geotiff.writer(blank := Path(folder, "blank.tif"), scene, inert, layers):
            pass
        with gdal.environment():
            rasterio.shutil.copy(blank, data, driver="ENVI", interleave="BIP")
    entries = re.sub(
        r"(?s)description = \{.*?\}\n(?=samples)", "", text.read_text("utf-8"), count=1
    )
    text.write_text(entries, "utf-8")
    sidecar.write_text(
        "<PAMDataset/>\n"
    )  # GDAL would prefer its own, or a stale one, to the header

    target = open_envi(data, text)
    if scene.grid and not (target.grid and geo.same_grid(scene.grid, target.grid, scene.shape)):
        raise HSIZooError("An ENVI header cannot describe this scene's grid. Write a .tif map.")
    yield target.pixels.write
    stored = base64.encodebytes(header.dumps().encode()).decode()
    text.write_text(f"{entries}{gdal.MAP_TAG} = {{\n{stored}}}\n", "utf-8")
