"""Mish that is cheap to train on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

_CHUNK = 2**16


class Mish(nn.Mish):
    """`nn.Mish`, computed from one sigmoid, in chunks that stay in a CPU's cache.

    Torch takes an exponential, a logarithm and a tanh in each direction, which is most of DBDA's
    training step.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and input.requires_grad and input.ndim == 4):
            return super().forward(input)
        return _Mish.apply(input.permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)


class _Mish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        result, slope = torch.empty_like(x), torch.empty_like(x)
        for part, value, derivative in zip(
            *(tensor.view(-1).split(_CHUNK) for tensor in (x, result, slope)), strict=True
        ):
            part = part.float()
            s = part.sigmoid()
            n = torch.addcmul(s + s, s, s, value=-1)
            t = n.div_(2 - n)  # tanh(softplus(x))
            value.copy_(part * t)
            s.mul_(part)
            derivative.copy_(t.addcmul_(s, 1 - t * t))
        ctx.save_for_backward(slope)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * gradient
