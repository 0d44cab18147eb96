"""Going through a whole raster tile by tile, with a halo, while reading each pixel once."""

from collections.abc import Iterator

import numpy as np

from hsizoo.data.source import Source
from hsizoo.data.tiles import Tile


def stream(source: Source, blocks: list[Tile], halo: int) -> Iterator[tuple[Tile, np.ndarray]]:
    """Yield tiles that cover the raster, each with its measurements and those of its halo.

    Reading a halo from the file would decode a compressed block up to nine times. Instead, the
    last rows and columns of each of `blocks`, a grid in row order, are kept for its neighbours,
    and the tiles trail the blocks by `halo`.
    """
    (rows, cols, bands), margin = source.shape, 2 * halo
    above = np.full((margin, margin + cols + halo, bands), np.nan, np.float32)
    left = above
    for down, across in blocks:
        bottom = down.stop + halo * (down.stop == rows)
        right = across.stop + halo * (across.stop == cols)
        height, width = bottom - down.start, right - across.start
        piece = np.empty((margin + height, margin + width, bands), np.float32)
        piece[:margin] = above[:, across.start : right + margin]
        piece[margin:, :margin] = left if across.start else np.nan
        source.read(
            Tile(slice(down.start, bottom), slice(across.start, right)), piece[margin:, margin:]
        )
        done = margin + width if across.stop == cols else width  # the next block needs the rest
        above[:, across.start : across.start + done] = piece[height:, :done]
        left = piece[margin:, width:].copy()

        trailing = Tile(
            slice(down.start - halo, bottom - halo), slice(across.start - halo, right - halo)
        )
        tile = trailing.clipped(source.shape)
        if min(tile.shape) > 0:
            skip_rows, skip_cols = tile.origin - trailing.origin
            yield tile, piece[skip_rows:, skip_cols:]
