"""3-D convolutions over rows, columns and bands.

A volume is (N, filters, h, w, bands), with the filters last in memory. A window's spectra already
lie that way, and folding bands and filters into one channel axis then copies nothing.
"""

import torch
from einops import rearrange
from torch import Tensor, nn


class VolumeConv(nn.Conv3d):
    """A convolution of volumes whose kernel is `bands` deep and `side` x `side` wide.

    Args:
        in_filters: The input's filters.
        out_filters: The output's.
        bands: The kernel's depth.
        side: Its rows and columns.
        stride: Along the bands.
        pad_bands: Zeros at each end of the bands.
        pad_side: Zeros round the image.
    """

    def __init__(
        self,
        in_filters: int,
        out_filters: int,
        bands: int,
        side: int = 1,
        *,
        stride: int = 1,
        pad_bands: int = 0,
        pad_side: int = 0,
    ) -> None:
        kernel, padding = (side, side, bands), (pad_side, pad_side, pad_bands)
        super().__init__(in_filters, out_filters, kernel, (1, 1, stride), padding)

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight.contiguous(memory_format=torch.channels_last_3d)
        return self._conv_forward(input, weight, self.bias)


def as_volume(x: Tensor) -> Tensor:
    """From (N, bands, h, w) to a volume of one filter."""
    return rearrange(x, "n b h w -> n h w b 1").contiguous().permute(0, 4, 1, 2, 3)


def folded(volume: Tensor) -> Tensor:
    """From a volume to (N, bands · filters, h, w)."""
    return rearrange(volume, "n f h w b -> n (b f) h w")
