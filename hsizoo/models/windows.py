"""Cutting windows out of a table of pixels, on whatever device that is."""

import math

import torch
from einops import rearrange
from torch import Tensor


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
