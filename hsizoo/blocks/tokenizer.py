"""Tokenizers: from a window to a sequence that starts with a class token (equations 10-14)."""

from typing import Self

import torch
from einops import rearrange, repeat
from torch import Tensor, nn

from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.registry import register_block


class SequenceEmbedding(nn.Module):
    """Prepends a class token and adds positions. (N, n, D) to (N, 1 + n, D).

    Args:
        num_tokens: n.
        embed_dim: D.
        drop_rate: Dropout on the finished sequence.
        position_std: The deviation that the positions start with. With `None` there are none.
    """

    def __init__(
        self, num_tokens: int, embed_dim: int, drop_rate: float, position_std: float | None = 0.02
    ) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, embed_dim))
        self.position = None
        if position_std is not None:
            self.position = nn.Parameter(position_std * torch.randn(1 + num_tokens, embed_dim))
        self.drop = Dropout(drop_rate)

    def forward(self, tokens: Tensor) -> Tensor:
        cls_token = repeat(self.cls_token, "1 d -> n 1 d", n=tokens.shape[0])
        tokens = torch.cat([cls_token, tokens], dim=1)  # (13)
        return self.drop(tokens if self.position is None else tokens + self.position)  # (14)


@register_block("sp")
class SPTokenizer(nn.Module):
    """Semantic tokens and position: each token is a learned soft selection of the pixels.

    Maps (N, B, w, w) to (N, 1 + n, D), class token first.

    Args:
        in_chans: B.
        embed_dim: D.
        num_tokens: n.
        drop_rate: Dropout on the finished sequence.
        position_std: As in `SequenceEmbedding`.
    """

    def __init__(
        self,
        in_chans: int,
        embed_dim: int = 64,
        *,
        num_tokens: int = 32,
        drop_rate: float = 0.1,
        position_std: float | None = 0.02,
    ) -> None:
        super().__init__()
        self.w_a = nn.Parameter(nn.init.xavier_normal_(torch.empty(in_chans, num_tokens)))
        self.w_v = nn.Parameter(nn.init.xavier_normal_(torch.empty(in_chans, embed_dim)))
        self.embed = SequenceEmbedding(num_tokens, embed_dim, drop_rate, position_std)

    def narrow_init(self) -> Self:
        """Start as SSFTT and MorphFormer do, whose Xavier rule sees a leading axis of length 1."""
        for matrix in (self.w_a, self.w_v):
            nn.init.xavier_normal_(matrix.T[None] if matrix is self.w_a else matrix[None])
        return self

    def forward(self, x: Tensor) -> Tensor:
        flat = rearrange(x, "n b h w -> n (h w) b")
        weights = (flat @ self.w_a).mT.softmax(dim=-1)  # (10)
        if 2 * weights.shape[1] < weights.shape[2]:  # with few tokens, this order is cheaper
            return self.embed(weights @ flat @ self.w_v)
        values = flat @ self.w_v  # (11)
        return self.embed(weights @ values)  # (12)


class ProjectedTokenizer(nn.Module):
    """What is left of an `SPTokenizer` whose input has been multiplied by W_a and W_v already."""

    def __init__(self, tokenizer: SPTokenizer) -> None:
        super().__init__()
        self.num_tokens, self.embed = tokenizer.w_a.shape[1], tokenizer.embed

    def forward(self, x: Tensor) -> Tensor:
        flat = rearrange(x, "n c h w -> n (h w) c")
        weights = flat[..., : self.num_tokens].softmax(dim=1).mT  # (10)
        return self.embed(weights @ flat[..., self.num_tokens :])  # (12)


@register_block("pixel")
class PixelTokenizer(nn.Module):
    """One linear token per pixel, as in a plain ViT. (N, B, w, w) to (N, 1 + w², D).

    Args:
        in_chans: B.
        embed_dim: D.
        patch_size: w.
        drop_rate: Dropout on the finished sequence.
    """

    def __init__(
        self, in_chans: int, embed_dim: int = 64, *, patch_size: int = 7, drop_rate: float = 0.1
    ) -> None:
        super().__init__()
        self.project = nn.Linear(in_chans, embed_dim)
        self.embed = SequenceEmbedding(patch_size**2, embed_dim, drop_rate)

    def forward(self, x: Tensor) -> Tensor:
        return self.embed(self.project(rearrange(x, "n b h w -> n (h w) b")))
