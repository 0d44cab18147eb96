"""Rectangles of a scene, and the windows inside them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_TILE_VALUES = 2**24  # 64 MB of float32
_MIN_SIDE = 24  # a thinner tile would be mostly halo
_CELL_SIDE = 64


class Tile(NamedTuple):
    """A rectangle of pixels. It indexes a (rows, columns, ...) array."""

    rows: slice
    cols: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.cols.stop - self.cols.start

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.rows.start, self.cols.start])

    def grown(self, halo: int) -> "Tile":
        return Tile(*(slice(span.start - halo, span.stop + halo) for span in self))

    def in_padded(self, halo: int) -> "Tile":
        """This tile with its halo, in an array that has that halo on every side."""
        return Tile(*(slice(span.start, span.stop + 2 * halo) for span in self))

    def shifted(self, by: np.ndarray) -> "Tile":
        spans = zip(self, by.tolist(), strict=True)
        return Tile(*(slice(span.start + step, span.stop + step) for span, step in spans))

    def clipped(self, shape: tuple[int, ...]) -> "Tile":
        return self.within(Tile(slice(0, shape[0]), slice(0, shape[1])))

    def within(self, other: "Tile") -> "Tile":
        """The overlap. If there is none, a side of its shape is 0 or less."""
        spans = zip(self, other, strict=True)
        return Tile(*(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in spans))


def cover(shape: tuple[int, ...], height: int, width: int) -> Iterator[Tile]:
    """The tiles of a regular grid over `shape`, row by row."""
    for row in range(0, shape[0], height):
        for col in range(0, shape[1], width):
            yield Tile(slice(row, row + height), slice(col, col + width)).clipped(shape)


def reading_pixels(bands: int) -> int:
    """How many pixels make 64 MB."""
    return _TILE_VALUES // max(bands, 64)


def reading_shape(
    shape: tuple[int, int, int], block: tuple[int, int], pixels: int | None = None
) -> tuple[int, int]:
    """A tile of about so many `pixels`, or 64 MB. It is whole blocks, unless those are huge."""
    pixels = pixels or reading_pixels(shape[2])
    height, width = (max(side, _MIN_SIDE // side * side) for side in block)
    if height * width > 2 * pixels:
        height, width = (side if side**2 <= pixels else _MIN_SIDE for side in (height, width))
    width *= max(1, min(int(pixels**0.5), pixels // height) // width)
    width = min(shape[1], max(width, pixels // max(shape[0], height) // width * width))
    return max(1, pixels // width // height) * height, width


def trimmed(piece: np.ndarray, border: int) -> np.ndarray:
    """A (rows, columns, ...) array less so many pixels on each side."""
    return piece[border : piece.shape[0] - border, border : piece.shape[1] - border]


def cells(mask: np.ndarray, halo: int = 0) -> list[Tile]:
    """The squares of a grid that hold some pixel of a boolean map. They dwarf their halo."""
    side = max(_CELL_SIDE, 6 * halo)
    return [cell for cell in cover(mask.shape, side, side) if mask[cell].any()]


def busiest(mask: np.ndarray, side: int) -> Tile:
    """Of tiles with about `side`² pixels, the one that holds most of a boolean map's."""
    height = min(mask.shape[0], max(side, side**2 // mask.shape[1]))
    return max(cover(mask.shape, height, side**2 // height), key=lambda tile: mask[tile].sum())


def bounding_tile(points: np.ndarray) -> Tile:
    """The smallest tile that holds all of the (n, 2) `points`."""
    (top, left), (bottom, right) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return Tile(slice(top, bottom + 1), slice(left, right + 1))
