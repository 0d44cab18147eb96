"""The spatial-spectral dual-feature interaction encoder (equations 7-9)."""

import torch
from torch import Tensor, nn

from hsizoo.blocks.registry import register_block


class InvertedResidual(nn.Module):
    """MobileNetV2's block: expand, depthwise 3 x 3, project, skip. (N, C, h, w) to the same.

    Args:
        dim: C.
        expansion: The inner width over C.
    """

    def __init__(self, dim: int, *, expansion: int = 2) -> None:
        super().__init__()
        wide = dim * expansion
        self.layers = nn.Sequential(
            nn.Conv2d(dim, wide, 1, bias=False),
            nn.BatchNorm2d(wide),
            nn.ReLU6(inplace=True),
            nn.Conv2d(wide, wide, 3, padding=1, groups=wide, bias=False),
            nn.BatchNorm2d(wide),
            nn.ReLU6(inplace=True),
            nn.Conv2d(wide, dim, 1, bias=False),
            nn.BatchNorm2d(dim),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + x


@register_block("ssdie")
class SSDIE(nn.Module):
    """Lets the spectral features E and the spatial features M act on each other.

    Maps E and M, both (N, C, w, w), and the input X, (N, B, w, w), to (N, B, w, w).
    Equation 8 is cubic in the features, so a batch norm follows the output convolution.

    Args:
        in_chans: B.
        dim: C.
        expansion: The inverted residual block's inner width over C.
    """

    def __init__(self, in_chans: int, dim: int = 64, *, expansion: int = 2) -> None:
        super().__init__()
        self.irb = InvertedResidual(dim, expansion=expansion)
        self.pointwise = nn.Conv2d(3 * dim, in_chans, 1, bias=False)
        self.norm = nn.BatchNorm2d(in_chans)

    def forward(self, e: Tensor, m: Tensor, x: Tensor) -> Tensor:
        f_eme = (e + m).addcmul(e, e)  # (7)
        f_ss = (e + f_eme).addcmul(self.irb(f_eme), e)  # (8)
        # F_SS stands twice in (9): adding its two slices of the kernel saves a third of the work.
        first, middle, last = self.pointwise.weight.chunk(3, dim=1)
        kernel = torch.cat([first + last, middle], dim=1)
        return self.norm(nn.functional.conv2d(torch.cat([f_ss, f_eme], dim=1), kernel)) + x  # (9)


@register_block("sum")
class SumInteraction(nn.Module):
    """The ablation's stand-in for SSDIE: a pointwise convolution of E + M, added to X.

    Args:
        in_chans: B, the channels of X and of the output.
        dim: C, the channels of E and M.
    """

    def __init__(self, in_chans: int, dim: int = 64) -> None:
        super().__init__()
        self.pointwise = nn.Conv2d(dim, in_chans, 1)

    def forward(self, e: Tensor, m: Tensor, x: Tensor) -> Tensor:
        return self.pointwise(e + m) + x
