"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """`nn.Dropout`, with four mask values cut from each 64-bit random number on a CPU.

    Torch draws a CPU mask one element at a time, which is a fifth of a small transformer's
    training step. The rate is rounded to a multiple of 2⁻¹⁶.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        words = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        keep = draws >= int(self.p * 2**16) - 2**15
        return input * keep.view(torch.uint8).to(input.dtype).div_(1 - self.p)
