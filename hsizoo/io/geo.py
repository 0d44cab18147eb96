"""Moving coordinates between grids."""

import numpy as np
from rasterio import warp
from rasterio.crs import CRS

from hsizoo.data.source import Grid
from hsizoo.errors import HSIZooError
from hsizoo.io.gdal import environment


def reproject(points: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    """(n, 2) x and y in another coordinate system. An unknown system is taken to be the other."""
    if not (source and target and len(points)) or source == target:
        return points
    if CRS.from_user_input(source).is_geographic and np.abs(points[:, 1]).max() > 90:
        raise HSIZooError(
            f"The labels' coordinate system is {crs_name(source)}, but {describe(points)} are not "
            "degrees. Give the file its true coordinate system."
        )
    try:
        with environment():
            return np.transpose(warp.transform(source, target, *points.T))
    except Exception as error:  # GDAL's error classes are not public
        raise HSIZooError(
            f"Cannot convert {describe(points)} from {crs_name(source)} to {crs_name(target)} "
            f"({error}). Check the labels' coordinates and their system."
        ) from error


def carry(points: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """From (n, 2) rows and columns of one grid, as fractions, to those of another."""
    return target.to_pixels(reproject(source.to_map(points), source.crs, target.crs))


def pixels_under(
    points: np.ndarray, source: Grid, target: Grid, shape: tuple[int, ...], margin: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Which of one grid's (n, 2) pixels lie on a raster of another or its margin, and where."""
    there = np.floor(carry(points + 0.5, source, target))
    inside = ((there >= -margin) & (there < np.add(shape[:2], margin))).all(axis=1)
    return np.flatnonzero(inside), there[inside].astype(int)


def outline(shape: tuple[int, ...]) -> np.ndarray:
    """Rows and columns spread over a raster, out to its corners."""
    rows, cols = np.meshgrid(np.linspace(0, shape[0], 11), np.linspace(0, shape[1], 11))
    return np.column_stack([rows.ravel(), cols.ravel()])


def same_grid(one: Grid, other: Grid, shape: tuple[int, ...]) -> bool:
    """Whether two grids agree within a hundredth of a pixel over a raster of `shape`."""
    return bool(np.abs(carry(outline(shape), one, other) - outline(shape)).max() < 0.01)


def describe(points: np.ndarray) -> str:
    """The extent of (n, 2) x and y."""
    (west, south), (east, north) = points.min(axis=0), points.max(axis=0)
    return f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g}"


def crs_name(crs: str) -> str:
    """A coordinate system's code, or else its name."""
    parsed = CRS.from_user_input(crs)
    with environment():
        return ":".join(parsed.to_authority() or ()) or parsed.to_wkt().split('"')[1]


def no_overlap(labels: np.ndarray, grid: Grid, shape: tuple[int, ...]) -> HSIZooError:
    """The error for labels, given as x and y in the cube's system, that miss the cube."""
    system = f" in {crs_name(grid.crs)}" if grid.crs else ""
    return HSIZooError(
        f"The labels do not overlap the cube. They span {describe(labels)}, and the cube "
        f"{describe(grid.to_map(outline(shape)))}{system}. Check their coordinate systems."
    )
