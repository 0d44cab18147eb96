"""Going through a whole raster tile by tile, with a halo, while reading each pixel once."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hsizoo.data.source import Source
from hsizoo.data.tiles import Tile, cover, reading_pixels, reading_shape

Convert = Callable[[np.ndarray], np.ndarray]

_CHUNK_VALUES = 2**19  # few enough for a CPU's cache
_MAX_STACK = 4


def stream(
    source: Source,
    halo: int,
    size: int | None = None,
    convert: Convert = np.asarray,
    area: Tile | None = None,
    share: int = 1,
) -> Iterator[tuple[Tile, np.ndarray]]:
    """Yield tiles that cover a raster, each with its values and those of its halo.

    Args:
        source: The raster.
        halo: Pixels on each side of a tile. Beyond the raster they are NaN.
        size: The side of a tile. By default, what suits the file and dwarfs the halo.
        convert: Maps (rows, columns, bands) measurements to float32 (rows, columns, channels),
            pixel by pixel. It sees each pixel once, and its order in memory is kept.
        area: The part of the raster to cover, if not all.
        share: A factor on the default tile's pixels.
    """
    area = area or source.extent
    read = area.grown(halo).clipped(source.shape)
    start = read.origin // source.block * source.block  # so that the file's blocks stay whole
    rows, cols = (read.origin + read.shape - start).tolist()
    shape, pixels = (rows, cols, source.shape[2]), share * reading_pixels(source.shape[2])
    part = (size, size) if size else reading_shape(shape, source.block, pixels)
    stack = 1 if size else min(_MAX_STACK, 4 * halo // part[0] + 1)
    grid = cover((rows, cols), stack * part[0], part[1])
    blocks = (block.shifted(start).within(read) for block in grid)
    converted = (
        (block.shifted(-read.origin), _converted(source, block, part[0], convert))
        for block in blocks
        if min(block.shape) > 0
    )
    for tile, piece in _with_halo(converted, read.shape, halo):
        kept = tile.shifted(read.origin).within(area)
        if min(kept.shape) > 0:
            yield kept, piece[kept.shifted(-read.origin - tile.origin).in_padded(halo)]
        del piece


def _converted(source: Source, block: Tile, height: int, convert: Convert) -> np.ndarray:
    """A block's values. It is read `height` rows at a time, and converted in small chunks."""
    result, pixels = None, max(1, _CHUNK_VALUES // source.shape[2])
    for part in cover(block.shape, height, block.shape[1]):
        raw = source.stored(part.shifted(block.origin))
        for chunk in cover(part.shape, max(1, pixels // part.shape[1]), pixels):
            values = convert(source.measure(raw[chunk]))
            result = _like(values, *block.shape) if result is None else result
            result[chunk.shifted(part.origin)] = values
    return np.asarray(result)


def _with_halo(
    blocks: Iterable[tuple[Tile, np.ndarray]], shape: tuple[int, ...], halo: int
) -> Iterator[tuple[Tile, np.ndarray]]:
    """From a grid of blocks in row order to tiles with a halo, which trail them by its width.

    Reading a halo from the file would decode a compressed block up to nine times. Instead, the
    last rows and columns of each block are kept for its neighbours.
    """
    (rows, cols), margin = shape[:2], 2 * halo
    for block, values in blocks:
        down, across = block
        if not block.origin.any():
            left = above = _like(values, margin, margin + cols + halo)
            above[:] = np.nan
        bottom = down.stop + halo * (down.stop == rows)
        right = across.stop + halo * (across.stop == cols)
        height, width = bottom - down.start, right - across.start
        piece = _like(values, margin + height, margin + width)
        piece[:margin] = above[:, across.start : right + margin]
        piece[margin:, :margin] = left if across.start else np.nan
        new = piece[margin:, margin:]
        new[: block.shape[0], : block.shape[1]] = values
        new[block.shape[0] :] = new[:, block.shape[1] :] = np.nan
        done = margin + width if across.stop == cols else width  # the next block needs the rest
        above[:, across.start : across.start + done] = piece[height:, :done]
        left = piece[margin:, width:].copy(order="K")
        del values, new  # with a wide halo, holding these while the next block is read adds up

        trailing = Tile(
            slice(down.start - halo, bottom - halo), slice(across.start - halo, right - halo)
        )
        tile = trailing.clipped(shape)
        if min(tile.shape) > 0:
            skip_rows, skip_cols = tile.origin - trailing.origin
            yield tile, piece[skip_rows:, skip_cols:]
        del piece


def _like(values: np.ndarray, rows: int, cols: int) -> np.ndarray:
    return np.empty_like(values, shape=(rows, cols, values.shape[2]))
