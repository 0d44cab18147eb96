"""Sources for cubes that the user already holds: NumPy arrays and xarray DataArrays."""

from pathlib import Path
from typing import Any

import numpy as np

from hsizoo.data.source import Grid, Source, axis_order
from hsizoo.data.wavelengths import NAMES, nanometres

_BAND_DIMS = (*NAMES, "band", "bands", "channel", "channels")
_COLUMN_DIMS = ("x", "lon", "longitude")


def array_source(cube: Any, band_axis: int | None, labels: Any, wavelengths: Any) -> Source:
    """Wrap a cube without copying it. Labels and wavelengths help to find its band axis."""
    is_xarray = hasattr(cube, "dims")
    if not is_xarray:
        cube = np.asanyarray(cube)
    elif band_axis is None:
        band_axis = next((i for i, dim in enumerate(cube.dims) if _is(dim, _BAND_DIMS)), None)
    label_shapes = [] if labels is None else [np.shape(labels)]
    band_counts = [] if wavelengths is None else [np.size(wavelengths)]
    order = axis_order(cube.shape, band_axis, label_shapes, band_counts)
    if is_xarray:
        return _xarray_source(cube.transpose(*(cube.dims[axis] for axis in order)))
    mapped = isinstance(cube, np.memmap) and cube.filename
    return Source(cube.transpose(order), files=(Path(mapped),) if mapped else ())


def _xarray_source(cube: Any) -> Source:
    """The array stays lazy. Its wavelengths, scaling and rioxarray's georeferencing are kept."""
    if _is(cube.dims[0], _COLUMN_DIMS):
        cube = cube.transpose(cube.dims[1], cube.dims[0], ...)
    source = Source(
        cube,
        "xarray",
        nodata=cube.attrs.get("_FillValue"),
        gain=cube.attrs.get("scale_factor", 1.0),
        offset=cube.attrs.get("add_offset", 0.0),
    )
    for name, coordinate in cube.coords.items():
        if _is(name, NAMES) and coordinate.dims == cube.dims[2:]:
            source.wavelengths = nanometres(
                coordinate, coordinate.attrs.get("units", ""), source.notes
            )
    if hasattr(cube, "rio") and cube.rio.crs:
        source.grid = Grid(tuple(cube.rio.transform())[:6], cube.rio.crs.to_wkt())
    return source


def _is(name: object, names: tuple[str, ...]) -> bool:
    return str(name).lower() in names
