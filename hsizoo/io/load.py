"""`load_scene`: a scene from a user's files."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hsizoo.data.labels import LabelMap, no_label_values
from hsizoo.data.scene import Scene
from hsizoo.data.source import Grid, Source, check_size
from hsizoo.errors import HSIZooError
from hsizoo.io import arrays
from hsizoo.io.arrays import ArrayFile
from hsizoo.io.labels.raster import raster_labels
from hsizoo.io.rasters import open_raster

_VECTORS = (".gpkg", ".geojson", ".json", ".shp", ".zip", ".kml", ".fgb", ".gml")
_TABLES = (".csv", ".tsv", ".txt")


def load_scene(
    image: str | PathLike[str],
    labels: str | PathLike[str] | np.ndarray | Literal[False] | None = None,
    *,
    label_field: str | None = None,
    layer: str | None = None,
    unlabelled: ArrayLike = (),
    zero_is_class: bool = False,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: ArrayLike | None = None,
    nodata: float | None = None,
) -> Scene:
    """Open a cube, and put its labels on its grid. Pixels are read only when they are needed.

    Args:
        image: An ENVI header or data file, a GeoTIFF, or a .mat, .npy or .npz file.
        labels: A raster, a vector file, a CSV, an array file or an array. By default, labels
            that a .mat or .npz file holds beside its cube are taken; `False` leaves them.
        label_field: The field, column or variable that holds the class, if it is not evident.
        layer: The layer of a vector file that has several.
        unlabelled: Label values besides 0 that mean "no label".
        zero_is_class: Take the label 0 as a class.
        variable: The cube's variable, in an array file that has several.
        band_axis: The band axis in an array file. By default the last, unless only the first fits
            the labels' shape or the number of wavelengths.
        wavelengths: Band centres in nm, instead of the file's.
        nodata: The value that marks missing data, instead of the file's.

    Example:
        ```python
        scene = load_scene("flight.hdr", "fields.gpkg")
        ```
    """
    path = Path(image).expanduser()
    own = ArrayFile(path) if path.suffix.lower() in arrays.SUFFIXES else None
    opened: ArrayFile | Source | Path | None = None
    if isinstance(labels, np.ndarray):
        opened = Source(np.atleast_3d(labels))
    elif labels:
        opened = _open_labels(Path(labels).expanduser(), own)
    if own is None:
        if variable is not None or band_axis is not None:
            raise HSIZooError(f"--variable and --band-axis are for array files, unlike {path}.")
        source = open_raster(path)
    else:
        holder = opened or own
        shapes = holder.label_shapes if isinstance(holder, ArrayFile) else []
        shapes += [holder.shape[:2]] if isinstance(holder, Source) else []
        counts = [] if wavelengths is None else [np.size(wavelengths)]
        source = own.cube(variable, band_axis, shapes, counts)
        if labels is None and (label_field or own.label_names(source.shape)):
            opened = own
    check_size(source.shape)
    truth = None
    if opened is not None:
        blank = no_label_values(unlabelled, zero_is_class)
        truth = _labels(opened, source.shape, source.grid, label_field, layer, blank)
    return Scene(source, truth, wavelengths=wavelengths, nodata=nodata)


def load_labels(
    path: Path,
    shape: tuple[int, ...],
    grid: Grid | None,
    *,
    label_field: str | None = None,
    layer: str | None = None,
    unlabelled: ArrayLike = (),
    zero_is_class: bool = False,
) -> LabelMap:
    """Any label file, on the grid of a raster of `shape`."""
    blank = no_label_values(unlabelled, zero_is_class)
    return _labels(_open_labels(path, None), shape, grid, label_field, layer, blank)


def _open_labels(path: Path, cube_file: ArrayFile | None) -> ArrayFile | Source | Path:
    """Open a label file that has a shape of its own. The others need the cube's first."""
    if path.suffix.lower() in _VECTORS + _TABLES:
        return path
    if path.suffix.lower() not in arrays.SUFFIXES:
        return open_raster(path)
    return cube_file if cube_file and cube_file.path == path else ArrayFile(path)


def _labels(
    opened: ArrayFile | Source | Path,
    shape: tuple[int, ...],
    grid: Grid | None,
    field: str | None,
    layer: str | None,
    unlabelled: Collection[float],
) -> LabelMap:
    if isinstance(opened, ArrayFile):
        opened = opened.labels(field, shape)
    if isinstance(opened, Source):
        labels = raster_labels(opened, shape, grid, unlabelled)
        labels.notes = opened.notes
    elif opened.suffix.lower() in _TABLES:
        from hsizoo.io.labels.table import table_labels

        labels = table_labels(opened, shape, grid, field, unlabelled)
    else:
        from hsizoo.io.labels.vector import vector_labels

        labels = vector_labels(opened, shape, grid, field, layer, unlabelled)
    labels.files = opened.files if isinstance(opened, Source) else (opened,)
    return labels
