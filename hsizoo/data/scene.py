"""A hyperspectral cube with its labels and band metadata."""

import copy
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hsizoo.data.classes import Classes, PerClass
from hsizoo.data.labels import LabelMap
from hsizoo.data.nodata import dead_bands, has_data, valid_pixels
from hsizoo.data.tiles import Tile, bounding_tile, cover
from hsizoo.errors import HSIZooError

MAX_BANDS = 4096

_FILL_VALUE = -9999  # no-data by convention, also where no header says so
_TILE_VALUES = 2**24  # 64 MB of float32
_SAMPLE_PIXELS = 2**16
_SAMPLE_SIDE = 32


class Scene:
    """A cube, with optional labels. The cube is neither copied nor changed.

    A pixel has no data if a usable band holds NaN, an infinity, -9999 or `nodata`, or if all of
    them are zero. Such pixels get no class, and stay out of statistics, training and their
    neighbours' windows.

    Args:
        cube: (rows, columns, bands), in any units.
        labels: (rows, columns) of class ids.
        wavelengths: The centre of each band, in nm.
        class_names: A dict by id, or one name per class in ascending order of id.
        nodata: A further value that marks missing data.
        class_colors: `#rrggbb` colours, given like `class_names`.
        unlabelled: The label values that mean "no label". Leave 0 out to make it a class.

    Attributes:
        wavelengths: The band centres in nm, or `None`.
        dataset: The name of the public data set that this is, or `None`.
        files: The files that the scene was read from.

    Example:
        ```python
        scene = Scene(cube, labels, wavelengths=nm, class_names={1: "Wheat", 4: "Water"})
        ```
    """

    def __init__(
        self,
        cube: ArrayLike,
        labels: ArrayLike | LabelMap | None = None,
        *,
        wavelengths: ArrayLike | None = None,
        class_names: PerClass | None = None,
        nodata: float | None = None,
        class_colors: PerClass | None = None,
        unlabelled: Collection[float] = (0,),
    ) -> None:
        self._cube = np.asanyarray(cube)
        _check_cube(self._cube)
        self.nodata = nodata
        self.wavelengths = _checked_wavelengths(wavelengths, self.shape[2])
        if labels is not None and not isinstance(labels, LabelMap):
            labels = LabelMap(labels, names=class_names, colors=class_colors, unlabelled=unlabelled)
        self._truth = None if labels is None else self._fitting(labels)
        self.dataset: str | None = None
        self.files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.shape))
        if self._truth is None:
            return f"<Scene {size}, no labels>"
        return f"<Scene {size}, {self._truth.labelled.sum():,} labels, {len(self.classes)} classes>"

    @property
    def shape(self) -> tuple[int, int, int]:
        """(rows, columns, bands), counting every band, usable or not."""
        rows, cols, bands = self._cube.shape
        return rows, cols, bands

    @property
    def labels(self) -> np.ndarray | None:
        """(rows, columns) of class ids, or `None`."""
        return None if self._truth is None else self._truth.values

    @property
    def classes(self) -> Classes:
        """The ids, names and colours of the classes in the labels."""
        return Classes.of([]) if self._truth is None else self._truth.classes

    @property
    def class_names(self) -> dict[int, str]:
        """Class names by id."""
        return self.classes.name_of

    @property
    def truth(self) -> LabelMap:
        """The labels, for work that cannot do without them."""
        if self._truth is None:
            raise HSIZooError("The scene has no labels. Give them with `labels` or --labels.")
        return self._truth

    def with_labels(self, labels: LabelMap) -> "Scene":
        """The same cube with other labels."""
        scene = copy.copy(self)
        scene._truth = self._fitting(labels)
        return scene

    def _fitting(self, labels: LabelMap) -> LabelMap:
        if labels.shape != self.shape[:2]:
            raise HSIZooError(
                f"The labels have shape {labels.shape}, but the cube has shape {self.shape}, "
                "read as (rows, columns, bands)."
            )
        return labels

    def read(self, tile: Tile | None = None, halo: int = 0) -> np.ndarray:
        """The cube, or a tile of it, as new float32 (rows, columns, bands) with NaN for no-data.

        A `halo` adds that many pixels on every side; those beyond the scene are NaN.
        """
        wanted = (tile or Tile(slice(0, self.shape[0]), slice(0, self.shape[1]))).grown(halo)
        inside = wanted.clipped(self.shape)
        result = np.full((*wanted.shape, self.shape[2]), np.nan, np.float32)
        (top, left), (height, width) = inside.origin - wanted.origin, inside.shape
        values = result[top : top + height, left : left + width]
        raw = self._cube[inside]
        with np.errstate(over="ignore"):
            values[...] = raw
            missing = np.isinf(values) | (values == _FILL_VALUE) | np.ma.getmask(raw)
            if self.nodata:  # a zero is a plausible value in one band; all zeros are no-data anyway
                missing |= values == np.float32(self.nodata)
        values[missing] = np.nan
        return result

    def tiles(self, size: int | None = None) -> list[Tile]:
        """Tiles that cover the scene: squares of `size`, or by default about 64 MB each."""
        if size is not None:
            return list(cover(self.shape, size, size))
        pixels = _TILE_VALUES // max(self.shape[2], 64)
        width = min(self.shape[1], max(int(pixels**0.5), pixels // self.shape[0]))
        return list(cover(self.shape, pixels // width, width))

    def around(self, mask: np.ndarray, halo: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Read only the surroundings of a mask's pixels, a piece at a time.

        Yields the piece of the cube with its halo, then the mask's pixels in it as (n, 2)
        positions within the piece, then the same as positions in the scene.
        """
        for tile in self.tiles():
            if len(points := np.argwhere(mask[tile]) + tile.origin):
                box = bounding_tile(points)
                yield self.read(box, halo), points - box.origin + halo, points

    def spectra(self, mask: np.ndarray) -> np.ndarray:
        """The (n, bands) spectra under a boolean map, in the order of `cube[mask]`."""
        order = np.flatnonzero(mask)
        result = np.empty((len(order), self.shape[2]), np.float32)
        for piece, local, points in self.around(mask, 0):
            result[np.searchsorted(order, points @ [self.shape[1], 1])] = piece[*local.T]
        return result

    def with_data(self, mask: np.ndarray) -> np.ndarray:
        """The pixels of a boolean map where the cube has data."""
        result = np.zeros_like(mask)
        for piece, local, points in self.around(mask, 0):
            result[*points.T] = valid_pixels(piece[*local.T], self.usable_bands)
        return result

    @cached_property
    def sample(self) -> list[np.ndarray]:
        """Small patches from all over the scene, with 65,536 pixels of data if it has as many."""
        tiles = self.tiles(_SAMPLE_SIDE)
        patches, count = [], 0
        for index in np.random.default_rng(0).permutation(len(tiles)):
            patch = self.read(tiles[index])
            if found := int(has_data(patch).sum()):
                patches.append(patch)
                count += found
            if count >= _SAMPLE_PIXELS:
                break
        if not patches:
            raise HSIZooError("The cube holds no data: every pixel is no-data or zero.")
        return patches

    @cached_property
    def usable_bands(self) -> np.ndarray:
        """A boolean mask of the bands that are neither constant nor missing in the sample."""
        return ~dead_bands(np.concatenate([patch[has_data(patch)] for patch in self.sample]))


def _check_cube(cube: Any) -> None:
    if len(cube.shape) != 3 or 0 in cube.shape or cube.dtype.kind not in "uif":
        raise HSIZooError(
            "A cube must be a (rows, columns, bands) array of real numbers, but this is "
            f"{cube.dtype} of shape {cube.shape}."
        )
    if cube.shape[2] > MAX_BANDS:
        raise HSIZooError(
            f"The cube has shape {cube.shape}, and the limit is {MAX_BANDS:,} bands. "
            "Check that the bands are on its last axis."
        )


def _checked_wavelengths(wavelengths: ArrayLike | None, bands: int) -> np.ndarray | None:
    if wavelengths is None:
        return None
    centres = np.array(wavelengths, dtype=float).ravel()
    if len(centres) != bands:
        raise HSIZooError(f"There are {len(centres)} wavelengths for a cube of {bands} bands.")
    if not (np.isfinite(centres) & (centres > 0)).all():
        raise HSIZooError("Wavelengths must be positive numbers, in nm.")
    return centres
