"""The double-branch attention mechanism (equations 1-6)."""

import torch
from einops import rearrange
from torch import Tensor, nn

from hsizoo.blocks.registry import register_block


def _pixels(x: Tensor) -> Tensor:
    return rearrange(x, "n c h w -> n (h w) c")


def _image(x: Tensor, like: Tensor) -> Tensor:
    return rearrange(x, "n (h w) c -> n c h w", h=like.shape[2])


class ChannelSimilarity(nn.Module):
    """Rebuilds each channel from the channels that resemble it. (N, C, h, w) to the same.

    Args:
        negate: Take those that resemble it least, as DBDA does.
    """

    def __init__(self, negate: bool = False) -> None:
        super().__init__()
        self.negate = negate

    def forward(self, x: Tensor) -> Tensor:
        a = _pixels(x)
        products = a.mT @ a
        weights = (-products if self.negate else products).softmax(dim=-1)  # (1)
        return _image(a @ weights.mT, like=x)  # (2)


class ChannelGate(nn.Module):
    """Scales each channel by a gate on its mean and maximum. (N, C, h, w) to the same.

    Args:
        dim: C.
        reduction: C over the hidden width of the gate's MLP.
    """

    def __init__(self, dim: int, *, reduction: int = 8) -> None:
        super().__init__()
        hidden = max(1, dim // reduction)
        self.mlp = nn.Sequential(nn.Linear(dim, hidden), nn.ReLU(), nn.Linear(hidden, dim))

    def forward(self, x: Tensor) -> Tensor:
        average = x.mean(dim=(2, 3))
        peak = nn.functional.max_pool2d(x, x.shape[2:]).flatten(1)
        gate = (self.mlp(average) + self.mlp(peak)).sigmoid()
        return rearrange(gate, "n c -> n c 1 1") * x  # (3)


class PositionAttention(nn.Module):
    """Rebuilds each pixel from the pixels that resemble it. (N, C, h, w) to the same.

    Args:
        dim: C.
        reduction: C over the width of the keys F and the queries G.
    """

    def __init__(self, dim: int, *, reduction: int = 8) -> None:
        super().__init__()
        hidden = max(1, dim // reduction)
        self.widths = (hidden, hidden, dim)
        self.fgh = nn.Conv2d(dim, sum(self.widths), 1)

    def forward(self, x: Tensor) -> Tensor:
        f, g, h = _pixels(self.fgh(x)).split(self.widths, dim=-1)
        s = (g @ f.mT).softmax(dim=-1)  # (5)
        return _image(s @ h, like=x)


@register_block("dbam")
class DBAM(nn.Module):
    """Double-branch attention: over channels on A, and over pixels on A'.

    Maps (A, A') to (E, M), all (N, C, w, w). Its three gates start at zero, where it changes
    nothing.

    Args:
        dim: C.
        reduction: C over the inner width of the channel gate and of the position attention.
    """

    def __init__(self, dim: int = 64, *, reduction: int = 8) -> None:
        super().__init__()
        self.similarity = ChannelSimilarity()
        self.gate = ChannelGate(dim, reduction=reduction)
        self.position = PositionAttention(dim, reduction=reduction)
        self.alpha = nn.Parameter(torch.zeros(()))
        self.beta = nn.Parameter(torch.zeros(()))
        self.delta = nn.Parameter(torch.zeros(()))

    def forward(self, spectral: Tensor, spatial: Tensor) -> tuple[Tensor, Tensor]:
        e = (
            self.alpha * self.similarity(spectral) + self.beta * self.gate(spectral) + spectral
        )  # (4)
        m = self.delta * self.position(spatial) + spatial  # (6)
        return e, m
