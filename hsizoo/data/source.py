"""Stored pixels, and all that is needed to turn them into measurements on the ground."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hsizoo.data.tiles import Tile
from hsizoo.errors import HSIZooError

MAX_BANDS = 4096
MAX_PIXELS = 10**9

_FILL_VALUE = -9999  # no-data by convention, also where no header says so
_HUGE = 1e30  # catches infinity, and the fill values of float rasters however a header rounds them


class Grid(NamedTuple):
    """Where a raster lies.

    Attributes:
        transform: (a, b, c, d, e, f), with x = a · column + b · row + c and y likewise.
        crs: The coordinate system as WKT, if known.
    """

    transform: tuple[float, ...]
    crs: str | None

    def to_map(self, points: np.ndarray) -> np.ndarray:
        """From (n, 2) rows and columns, counted from the top left corner, to (n, 2) x and y."""
        matrix = np.reshape(self.transform, (2, 3))
        return points[:, ::-1] @ matrix[:, :2].T + matrix[:, 2]

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_map`."""
        matrix = np.reshape(self.transform, (2, 3))
        return ((points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T)[:, ::-1]

    def of_tile(self, tile: Tile) -> "Grid":
        (a, b, _, d, e, _), (c, f) = self.transform, self.to_map(tile.origin[None])[0].tolist()
        return Grid((a, b, c, d, e, f), self.crs)


@dataclass(eq=False)
class Source:
    """A raster as it is stored.

    Attributes:
        pixels: Anything with a (rows, columns, bands) `shape` and a `dtype` that a `Tile` indexes.
        format: The format's name.
        files: The files that hold it, the data first.
        grid: Its georeferencing.
        block: The rows and columns that are cheapest to read together.
        wavelengths: Band centres in nm.
        nodata: The stored value that marks missing data.
        gain: A measurement is the stored value times this. One number, or one per band.
        offset: What is then added.
        bad_bands: A mask of the bands that the file marks as bad.
        class_names: By id, if it is a classification.
        class_colors: Likewise.
        map_header: The header that hsizoo stores in its maps.
        notes: What was inferred rather than read.
    """

    pixels: Any
    format: str = "array"
    files: tuple[Path, ...] = ()
    grid: Grid | None = None
    block: tuple[int, int] = (1, 1)
    wavelengths: np.ndarray | None = None
    nodata: float | None = None
    gain: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0
    bad_bands: np.ndarray | None = None
    class_names: dict[int, str] = field(default_factory=dict)
    class_colors: dict[int, str] = field(default_factory=dict)
    map_header: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        shape, dtype = tuple(self.pixels.shape), self.pixels.dtype
        if len(shape) != 3 or min(shape) < 1 or dtype.kind not in "buif":
            raise HSIZooError(
                "A cube must be a (rows, columns, bands) array of real numbers, but this is "
                f"{dtype} of shape {shape}."
            )
        if shape[2] > MAX_BANDS:
            raise HSIZooError(
                f"The cube has shape {shape}, and the limit is {MAX_BANDS:,} bands. "
                "Check that the bands are on its last axis."
            )
        if self.wavelengths is not None and len(self.wavelengths) != shape[2]:
            raise HSIZooError(
                f"There are {len(self.wavelengths)} wavelengths for a cube of {shape[2]} bands."
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, cols, bands = self.pixels.shape
        return rows, cols, bands

    @property
    def extent(self) -> Tile:
        return Tile(slice(0, self.shape[0]), slice(0, self.shape[1]))

    @property
    def path(self) -> Path | None:
        """The file that its pixels are read from on demand, unless they are in memory."""
        path = getattr(self.pixels, "path", None)
        return path if isinstance(path, Path) else None

    def stored(self, tile: Tile) -> np.ndarray:
        """A tile's values as they are stored."""
        return np.asanyarray(self.pixels[tuple(tile)])

    def read(self, wanted: Tile) -> np.ndarray:
        """A tile's measurements as float32, with NaN for no-data and beyond the raster."""
        inside = wanted.clipped(self.shape)
        result = np.empty((*wanted.shape, self.shape[2]), np.float32)
        (top, left), (height, width) = inside.origin - wanted.origin, inside.shape
        result[:top] = result[top + height :] = np.nan
        result[:, :left] = result[:, left + width :] = np.nan
        self.measure(self.stored(inside), result[top : top + height, left : left + width])
        return result

    def measure(self, raw: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """From stored (rows, columns, bands) values to what `read` gives for them."""
        values = np.empty(raw.shape, np.float32) if out is None else out
        with np.errstate(over="ignore"):
            values[...] = raw
            missing = values == _FILL_VALUE
            if raw.dtype.kind == "f":
                missing |= np.abs(values) > _HUGE
            if self.nodata is not None:
                declared = values == np.float32(self.nodata)
                if self.nodata == 0:  # in a few bands of a dark pixel, zero is a measurement
                    declared &= declared.mean(axis=-1, keepdims=True) > 0.25
                missing |= declared
        if raw.dtype.kind in "iu" and raw.dtype.itemsize > 1:
            limits = np.iinfo(raw.dtype)
            suspects = np.isin(raw[..., 0], (limits.min or limits.max, limits.max))
            missing[suspects] |= np.ptp(values[suspects], axis=-1, keepdims=True) == 0
        if np.ma.is_masked(raw):
            missing |= np.ma.getmaskarray(raw)
        if np.any(self.offset):
            missing |= ((values == 0) | missing).all(axis=-1, keepdims=True)
        if missing.any():
            values[missing] = np.nan
        if np.any(self.gain != 1) or np.any(self.offset):
            values *= np.asarray(self.gain, np.float32)
            values += np.asarray(self.offset, np.float32)
        return values


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse a grid whose labels and masks would not fit in memory."""
    if shape[0] * shape[1] > MAX_PIXELS:
        raise HSIZooError(
            f"The raster has {shape[0]:,} x {shape[1]:,} pixels, and the limit is "
            f"{MAX_PIXELS:,}. Cut it into parts."
        )


def axis_notes(shape: tuple[int, ...], order: tuple[int, ...]) -> list[str]:
    """What to tell a user who did not state an array's band axis."""
    if order[-1] == 0:
        return ["The bands are on the first axis, which the labels or wavelengths show."]
    doubtful = len(shape) == 3 and shape[0] < min(shape[1:])
    return ["The bands are taken to be on the last axis. If not, give --band-axis."] * doubtful


def axis_order(
    shape: tuple[int, ...],
    band_axis: int | None,
    label_shapes: Collection[tuple[int, ...]],
    band_counts: Collection[int],
) -> tuple[int, ...]:
    """The transposition that takes an array to (rows, columns, bands).

    Bands are last unless `band_axis` says otherwise, or unless only bands-first fits the shape of
    the labels, or failing that the number of wavelengths.
    """
    if len(shape) != 3:
        return tuple(range(len(shape)))
    if band_axis is None:
        first = (shape[1:] in label_shapes, shape[0] in band_counts)
        last = (shape[:2] in label_shapes, shape[2] in band_counts)
        band_axis = 0 if first > last else 2
    if band_axis not in range(-3, 3):
        raise HSIZooError(f"The band axis must be 0, 1 or 2, not {band_axis}.")
    return (*(axis for axis in range(3) if axis != band_axis % 3), band_axis % 3)
