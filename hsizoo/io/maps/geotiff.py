"""Maps for a GIS: a tiled, compressed GeoTIFF with a colour table, class names and overviews."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from hsizoo.data.scene import Scene
from hsizoo.data.tiles import Tile
from hsizoo.io import gdal
from hsizoo.io.maps.header import Layers, MapHeader, TileWriter
from hsizoo.text import printable

_SMALLEST_OVERVIEW = 256


def files(path: Path) -> list[Path]:
    return [path, Path(f"{path}.aux.xml")]


@contextmanager
def writer(path: Path, scene: Scene, header: MapHeader, layers: Layers) -> Iterator[TileWriter]:
    classes, (height, width, _) = header.classes, scene.shape
    profile = {"tiled": True, "compress": "deflate", "bigtiff": "if_safer", "interleave": "band"}
    if layers:
        profile |= {"count": len(layers), "dtype": "float32", "nodata": np.nan}
    else:
        profile |= {"count": 1, "dtype": classes.dtype, "nodata": classes.nodata}
    if scene.grid is not None:
        profile |= {"transform": rasterio.Affine(*scene.grid.transform), "crs": scene.grid.crs}

    def write(tile: Tile, values: np.ndarray) -> None:
        target.write(np.atleast_3d(values).transpose(2, 0, 1), window=Window.from_slices(*tile))

    with gdal.environment(), rasterio.open(path, "w", "GTiff", width, height, **profile) as target:
        if layers:
            target.descriptions = [printable(name) for name in layers]
        else:
            colors = {id_: tuple(bytes.fromhex(c[1:])) for id_, c in classes.color_of.items()}
            target.write_colormap(1, colors)
        yield write
        target.update_tags(**{gdal.MAP_TAG: header.dumps()})
        levels = (max(height, width) // _SMALLEST_OVERVIEW).bit_length()
        if factors := [2**level for level in range(1, levels)]:
            target.build_overviews(factors, Resampling.nearest)  # an average would invent classes
    _write_names(files(path)[1], {} if layers else classes.name_of)


def _write_names(path: Path, names: dict[int, str]) -> None:
    """GDAL's sidecar, which QGIS reads. It is written even when empty, to replace a stale one."""
    root = ElementTree.Element("PAMDataset")
    if names:
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
        categories = ElementTree.SubElement(band, "CategoryNames")
        for id_ in range(max(names) + 1):
            ElementTree.SubElement(categories, "Category").text = printable(names.get(id_, ""))
    ElementTree.ElementTree(root).write(path, encoding="utf-8")
