"""Maps for a GIS: a tiled, compressed GeoTIFF with a colour table."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from hsizoo.data.scene import Scene
from hsizoo.data.tiles import Tile
from hsizoo.io.maps.header import MapHeader, TileWriter

_TAG = "HSIZOO"


@contextmanager
def writer(path: Path, scene: Scene, header: MapHeader, proba: bool) -> Iterator[TileWriter]:
    classes = header.classes
    profile = {"count": 1, "dtype": classes.dtype, "nodata": classes.nodata}
    if proba:
        profile = {"count": len(classes), "dtype": "float32", "nodata": np.nan}
    height, width, _ = scene.shape
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        target = rasterio.open(
            path, "w", "GTiff", width, height, tiled=True, compress="deflate", **profile
        )

    def write(tile: Tile, values: np.ndarray) -> None:
        target.write(np.atleast_3d(values).transpose(2, 0, 1), window=Window.from_slices(*tile))

    with target:
        target.update_tags(**{_TAG: header.dumps()})
        if not proba:
            colors = {id_: tuple(bytes.fromhex(c[1:])) for id_, c in classes.color_of.items()}
            target.write_colormap(1, colors)
        yield write


def read(path: Path) -> tuple[np.ndarray, MapHeader | None]:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        source = rasterio.open(path)
    with source:
        text = source.tags().get(_TAG)
        values = source.read(1) if source.count == 1 else source.read().transpose(1, 2, 0)
        return values, None if text is None else MapHeader.loads(text)
