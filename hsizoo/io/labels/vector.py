"""Polygons, lines and points, from any file that OGR reads."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from rasterio import features

from hsizoo.console import notice
from hsizoo.data.labels import LabelMap
from hsizoo.data.source import Grid
from hsizoo.errors import HSIZooError, reading, unknown_name
from hsizoo.io import gdal, geo
from hsizoo.io.labels.fields import ClassColumn


def vector_labels(
    path: Path,
    shape: tuple[int, ...],
    grid: Grid | None,
    field: str | None,
    layer: str | None,
    unlabelled: Collection[float],
) -> LabelMap:
    """Label each pixel whose centre lies in a polygon, or that holds a point."""
    with reading(path):
        meta, _, wkb, values = pyogrio.raw.read(path, layer=_layer(path, layer), force_2d=True)
        shapes = shapely.from_wkb(wkb)
        if not len(shapes):
            raise HSIZooError(f"{path} has no features. In QGIS, save the layer's edits first.")
        column = ClassColumn.read(
            dict(zip(meta["fields"], values, strict=True)), field, path, unlabelled
        )
        drawn = (column.ids >= 0) & ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
        shapes, parents = shapely.get_parts(shapely.make_valid(shapes[drawn]), return_index=True)
        ids = column.ids[drawn][parents]
        if not len(shapes):
            raise HSIZooError(f"No feature of {path} has both a class and a geometry.")
        grid = _target_grid(path, grid, meta["crs"], shapes)
        shapes = shapely.transform(shapes, lambda xy: geo.reproject(xy, meta["crs"], grid.crs))
    in_pixels = shapely.transform(shapes, lambda xy: grid.to_pixels(xy)[:, ::-1])
    order = np.argsort(ids)
    highest, lowest = (_burn(in_pixels[o], ids[o], shape) for o in (order, order[::-1]))
    if (highest < 0).all():
        raise geo.no_overlap(shapely.get_coordinates(shapes), grid, shape)
    if outside := int(shapely.disjoint(in_pixels, shapely.box(0, 0, shape[1], shape[0])).sum()):
        notice(f"{outside:,} of the {len(shapes):,} shapes in {path} lie outside the cube.")
    return column.label_map(lowest, highest)


def _layer(path: Path, layer: str | None) -> str:
    layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
    if layer is not None and layer not in layers:
        raise unknown_name(f"layer of {path}", layer, layers)
    if layer is None and len(layers) != 1:
        raise HSIZooError(
            f"{path} has {len(layers)} layers with geometry ({', '.join(layers)}). "
            "Pick one with --layer."
        )
    return layer or layers[0]


def _target_grid(path: Path, grid: Grid | None, crs: str | None, shapes: np.ndarray) -> Grid:
    if grid is not None:
        if not (crs and grid.crs):
            notice(
                f"Without a coordinate system on both sides, {path} is taken to share the cube's."
            )
        return grid
    if crs:
        raise HSIZooError(
            f"{path} has map coordinates, but the cube has no georeferencing. Georeference the "
            "cube, or draw the labels in a layer without a coordinate system."
        )
    downwards = shapely.total_bounds(shapes)[1::2].mean() < 0  # as QGIS lays out a plain image
    return Grid((1, 0, 0, 0, -1 if downwards else 1, 0), None)


def _burn(shapes: np.ndarray, ids: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Later shapes cover earlier ones.

    A polygon so thin that it could miss every pixel's centre also labels one pixel that it is in.
    """
    thin = (shapely.get_dimensions(shapes) == 2) & (
        shapely.area(shapes) < shapely.length(shapes) / 2
    )
    anchors = np.where(thin, shapely.point_on_surface(shapes), None)
    pairs = [
        (part, id_)
        for *parts, id_ in zip(shapes, anchors, ids.tolist(), strict=True)
        for part in parts
        if part is not None
    ]
    with gdal.environment():
        return features.rasterize(pairs, shape[:2], fill=-1, dtype="int32")
