"""Learned erosion and dilation, as in MorphFormer (Roy et al., 2023)."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import pad

_CHUNK = 2**18  # sums that are formed at a time, which a CPU's cache holds


class Morphology(nn.Module):
    """Maps (N, C, h, w) to its erosions and its dilations, each (N, `out_chans`, h, w).

    A dilation is the maximum of input plus offset over all channels and a k x k window. An erosion
    is the minimum of input minus offset. The zeros round the image take part.

    Args:
        in_chans: C.
        out_chans: The number of erosions, and of dilations.
        kernel_size: k, which is odd.
    """

    def __init__(self, in_chans: int, out_chans: int, kernel_size: int) -> None:
        super().__init__()
        shape = (out_chans, in_chans, kernel_size, kernel_size)
        self.erosion, self.dilation = (nn.Parameter(torch.zeros(shape)) for _ in range(2))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        height, width = x.shape[2:]
        side = self.dilation.shape[-1]
        windows = pad(x.float(), (side // 2,) * 4).unfold(2, side, 1).unfold(3, side, 1)
        windows = rearrange(windows, "n c h w i j -> (n h w) (c i j)")
        eroded = -_max_plus(-windows, self.erosion.flatten(1))
        dilated = _max_plus(windows, self.dilation.flatten(1))
        eroded, dilated = (
            rearrange(y, "(n h w) o -> n o h w", h=height, w=width) for y in (eroded, dilated)
        )
        return eroded, dilated


def _max_plus(windows: Tensor, offsets: Tensor) -> Tensor:
    """From (n, m) and (o, m) to the (n, o) maxima over m of their sums."""
    if not torch.is_grad_enabled():
        return _maxima(windows, offsets)
    # Only the winning term has a gradient. Finding it is as cheap as finding its value if the
    # sums are fixed-point integers whose lowest bits hold the position.
    with torch.no_grad():
        bits = windows.shape[1].bit_length()
        unit = (windows.abs().amax() + offsets.abs().amax() + 1e-30) / 2 ** (30 - bits)
        positions = torch.arange(windows.shape[1], dtype=torch.int32, device=windows.device)
        keys = _maxima((windows / unit).int() << bits, ((offsets / unit).int() << bits) + positions)
        winners = (keys & (2**bits - 1)).long()
    return windows.gather(1, winners) + offsets.T.gather(0, winners)


def _maxima(windows: Tensor, offsets: Tensor) -> Tensor:
    if torch.compiler.is_exporting():  # the number of windows is open, so it cannot be split
        return torch.stack([(windows + row).amax(dim=1) for row in offsets], dim=1)
    rows = max(1, _CHUNK * (1 if windows.is_cpu else 256) // offsets.numel())
    return torch.cat([(part[:, None] + offsets).amax(dim=2) for part in windows.split(rows)])
