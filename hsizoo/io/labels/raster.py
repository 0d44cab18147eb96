"""Labels that are a raster already."""

from collections.abc import Collection

import numpy as np

from hsizoo.console import notice
from hsizoo.data.labels import LabelMap
from hsizoo.data.source import Grid, Source, check_size
from hsizoo.data.tiles import bounding_tile
from hsizoo.errors import HSIZooError


def raster_labels(
    source: Source, shape: tuple[int, ...], grid: Grid | None, unlabelled: Collection[float]
) -> LabelMap:
    """The labels on the cube's grid: by georeferencing if both have it, else pixel for pixel."""
    path = source.files[0] if source.files else "the label array"
    if source.shape[2] != 1:
        raise HSIZooError(
            f"{path} has {source.shape[2]} bands, but labels are one band of class ids. "
            "Save a coloured picture with a palette."
        )
    if grid is not None and source.grid is not None:
        values = _aligned(source, source.grid, shape, grid)
    elif source.shape[:2] == shape[:2]:
        values = source.stored(source.extent)[..., 0]
    else:
        raise HSIZooError(
            f"The labels in {path} have shape {source.shape[:2]}, but the cube has shape {shape}. "
            "To be aligned, both need georeferencing."
        )
    if source.nodata is not None:
        unlabelled = (*unlabelled, source.nodata)
    return LabelMap(
        values, names=source.class_names, colors=source.class_colors, unlabelled=unlabelled
    )


def _aligned(source: Source, own: Grid, shape: tuple[int, ...], grid: Grid) -> np.ndarray:
    """Nearest neighbour, reading only the part of the labels that covers the cube."""
    from rasterio import Affine, warp

    from hsizoo.io import gdal, geo

    if source.shape[:2] == shape[:2] and geo.same_grid(own, grid, shape):
        return source.stored(source.extent)[..., 0]
    footprint = np.floor(geo.carry(geo.outline(shape), grid, own)).astype(int)
    tile = bounding_tile(footprint).grown(2).clipped(source.shape)
    result = np.full(shape[:2], np.nan, np.float32)
    if min(tile.shape) > 0:
        check_size(tile.shape)
        values = np.ma.filled(source.stored(tile)[..., 0].astype(np.float32), np.nan)
        anywhere = own.crs or grid.crs or "EPSG:3857"  # GDAL wants one, even if it cancels out
        with gdal.environment():
            warp.reproject(
                values,
                result,
                src_transform=Affine(*own.of_tile(tile).transform),
                src_crs=own.crs or anywhere,
                dst_transform=Affine(*grid.transform),
                dst_crs=grid.crs or anywhere,
                dst_nodata=np.nan,
            )
    if np.isnan(result).all():
        extent = geo.reproject(own.to_map(geo.outline(source.shape)), own.crs, grid.crs)
        raise geo.no_overlap(extent, grid, shape)
    notice("The labels lie on another grid, and were aligned with the cube's by nearest neighbour.")
    return result
