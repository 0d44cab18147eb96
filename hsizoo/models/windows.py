"""Cutting windows out of a table of pixels, on whatever device that is."""

import math
from itertools import product

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


def window_index(valid: Tensor, centres: Tensor, size: int) -> Tensor:
    """Flat indices into `valid` of the window round each of the (n, 2) `centres`: (n, size²).

    The centre stands in for each neighbour that is not valid. Scene borders and no-data are thus
    the same thing, and neither brings a foreign spectrum into a window.
    """
    offsets = torch.arange(size, device=valid.device) - size // 2
    middle = centres[:, :1] * valid.shape[1] + centres[:, 1:]
    index = middle + (offsets[:, None] * valid.shape[1] + offsets).flatten()
    return torch.where(valid.flatten()[index], index, middle)


def cut_windows(pixels: Tensor, index: Tensor) -> Tensor:
    """(N, channels, w, w) windows, given as (N, w²) row numbers into (P, channels)."""
    side = math.isqrt(index.shape[1])
    return rearrange(
        pixels.index_select(0, index.flatten()), "(n h w) c -> n c h w", h=side, w=side
    )


class WindowConv:
    """A zero-padded convolution without bias, for windows that are cut from (P, channels).

    Its products are made once per pixel. A window then only adds up those that lie inside it.
    """

    def __init__(self, conv: nn.Conv2d, pixels: Tensor, side: int) -> None:
        self.side, self.size = side, conv.kernel_size[0]
        matrix = rearrange(conv.weight, "o c i j -> c (i j o)")
        self.products = (pixels @ matrix).view(-1, conv.out_channels)
        terms, starts, reach = list[tuple[int, int]](), [], self.size // 2
        for row, col in product(range(side), repeat=2):
            starts.append(len(terms))
            for tap, (down, right) in enumerate(product(range(-reach, reach + 1), repeat=2)):
                if 0 <= row + down < side and 0 <= col + right < side:
                    terms.append(((row + down) * side + col + right, tap))
        self.cells, self.taps = torch.tensor(terms).to(pixels.device).T
        self.starts = torch.tensor(starts).to(pixels.device)

    def __call__(self, index: Tensor) -> Tensor:
        """What `conv(cut_windows(pixels, index))` gives."""
        terms = index.index_select(1, self.cells) * self.size**2 + self.taps
        firsts = torch.arange(0, terms.numel(), terms.shape[1], device=index.device)
        offsets = (firsts[:, None] + self.starts).flatten()
        sums = embedding_bag(terms.flatten(), self.products, offsets, mode="sum")
        return rearrange(sums, "(n h w) c -> n c h w", h=self.side, w=self.side)
