"""Attention within small windows and then between them, as in GSC-ViT (Zhao et al., 2024)."""

import torch
from einops import rearrange
from torch import Tensor, nn

from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.transformer import Attend

SIDE = 4
_HEAD_DIM = 16


class WindowAttention(nn.Module):
    """Maps (N, h, w, C) to the same, where h and w are multiples of 4.

    The pixels of each 4 x 4 window attend to each other and to a summary token. The summaries then
    decide how much each window takes from the pixels at the same places in the others.

    Args:
        dim: C.
        num_heads: Heads, each 16 wide.
        drop_rate: Dropout on both attentions' weights and on the result.
    """

    def __init__(self, dim: int, num_heads: int, drop_rate: float = 0.1) -> None:
        super().__init__()
        inner, self.num_heads = num_heads * _HEAD_DIM, num_heads
        self.summary = nn.Parameter(torch.randn(dim))
        self.qkv = nn.Linear(dim, 3 * inner, bias=False)
        self.summary_norm = nn.Sequential(nn.LayerNorm(_HEAD_DIM), nn.GELU())
        self.summary_qk = nn.Linear(inner, 2 * inner)
        self.attend = Attend(drop_rate=drop_rate)
        self.project = nn.Sequential(nn.Linear(inner, dim), Dropout(drop_rate))

    def forward(self, x: Tensor) -> Tensor:
        heads, rows = self.num_heads, x.shape[1] // SIDE
        tokens = rearrange(x, "n (r i) (c j) d -> n (r c) (i j) d", i=SIDE, j=SIDE)
        summary = self.summary.to(tokens.dtype).expand(*tokens.shape[:2], 1, -1)
        qkv = self.qkv(torch.cat([summary, tokens], dim=2))
        inside = self.attend(
            *rearrange(qkv, "n w t (s h d) -> s n h w t d", s=3, h=heads).contiguous()
        )
        summaries = rearrange(self.summary_norm(inside[..., 0, :]), "n h w d -> n w (h d)")
        q, k = rearrange(self.summary_qk(summaries), "n w (h s d) -> s n h w d", s=2, h=heads)
        mixed = self.attend(q, k, inside[..., 1:, :].flatten(3))
        pattern = "n h (r c) (i j d) -> n (r i) (c j) (h d)"
        return self.project(rearrange(mixed, pattern, r=rows, i=SIDE, j=SIDE))
