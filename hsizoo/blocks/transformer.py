"""A plain pre-norm transformer encoder (equations 15 and 16)."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.registry import register_block
from hsizoo.errors import HSIZooError

# With fewer keys than this, the fused kernel and bfloat16 softmax are both slow on a CPU. With a
# backward pass, the fused kernel always is.
_FEW_KEYS = 32


class Attend(nn.Module):
    """From (..., queries, d), (..., keys, d) and (..., keys, e) to (..., queries, e).

    Args:
        scale: The factor on the dot products. By default 1 / √d.
        drop_rate: Dropout on the attention's weights.
    """

    def __init__(self, scale: float | None = None, drop_rate: float = 0.0) -> None:
        super().__init__()
        self.scale, self.drop = scale, Dropout(drop_rate)

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scale, keys = self.scale or q.shape[-1] ** -0.5, k.shape[-2]
        if keys >= _FEW_KEYS and not (self.training and (q.is_cpu or self.drop.p)):
            return scaled_dot_product_attention(q, k, v, scale=scale)
        scores = q * scale @ k.mT
        if keys < _FEW_KEYS and scores.dtype == torch.bfloat16:
            return self.drop(scores.float().softmax(dim=-1).bfloat16()) @ v
        return self.drop(scores.softmax(dim=-1)) @ v  # (15)


class TransformerBlock(nn.Module):
    """Adds self-attention, then an MLP, each behind a layer norm. (N, T, D) to the same.

    Args:
        embed_dim: D.
        num_heads: Attention heads, each D / `num_heads` wide.
        mlp_dim: The MLP's hidden width.
        drop_rate: Dropout after the attention's projection and after each layer of the MLP.
        qkv_bias: Whether queries, keys and values have a bias.
        scale: The factor on their dot products. By default 1 over the root of a head's width.
        attn_drop: Dropout on the attention's weights.
    """

    def __init__(
        self,
        embed_dim: int = 64,
        *,
        num_heads: int = 4,
        mlp_dim: int = 8,
        drop_rate: float = 0.1,
        qkv_bias: bool = False,
        scale: float | None = None,
        attn_drop: float = 0.0,
    ) -> None:
        super().__init__()
        if embed_dim % num_heads:
            raise HSIZooError(f"embed_dim={embed_dim} must be a multiple of num_heads={num_heads}.")
        self.num_heads = num_heads
        self.norm1 = nn.LayerNorm(embed_dim)
        self.qkv = nn.Linear(embed_dim, 3 * embed_dim, bias=qkv_bias)
        self.attend = Attend(scale, attn_drop)
        self.project = nn.Sequential(nn.Linear(embed_dim, embed_dim), Dropout(drop_rate))
        self.norm2 = nn.LayerNorm(embed_dim)
        self.mlp = nn.Sequential(
            nn.Linear(embed_dim, mlp_dim),
            nn.GELU(),
            Dropout(drop_rate),
            nn.Linear(mlp_dim, embed_dim),
            Dropout(drop_rate),
        )

    def forward(self, x: Tensor, keep: int | None = None) -> Tensor:
        """With `keep`, only that many leading tokens are computed and returned."""
        qkv = self.qkv(self.norm1(x))
        qkv = rearrange(qkv, "n t (s h d) -> s n h t d", s=3, h=self.num_heads)
        q, k, v = qkv.contiguous() if self.training else qkv
        if keep is not None:
            x, q = x[:, :keep], q[:, :, :keep]
        heads = self.attend(q, k, v)
        x = x + self.project(rearrange(heads, "n h t d -> n t (h d)"))  # (16)
        return x + self.mlp(self.norm2(x))


@register_block("transformer")
class TransformerEncoder(nn.Module):
    """A stack of `TransformerBlock`s. (N, T, D) to the same.

    Args:
        embed_dim: D.
        depth: The number of blocks.
        num_heads: Attention heads in each block.
        mlp_dim: The hidden width of each block's MLP.
        drop_rate: Dropout in each block.
        keep: If given, the last block computes and returns only this many leading tokens.
        qkv_bias: As in `TransformerBlock`.
        attn_drop: Likewise.
    """

    def __init__(
        self,
        embed_dim: int = 64,
        *,
        depth: int = 5,
        num_heads: int = 4,
        mlp_dim: int = 8,
        drop_rate: float = 0.1,
        keep: int | None = None,
        qkv_bias: bool = False,
        attn_drop: float = 0.0,
    ) -> None:
        super().__init__()
        self.keep = keep
        self.blocks = nn.ModuleList(
            TransformerBlock(
                embed_dim,
                num_heads=num_heads,
                mlp_dim=mlp_dim,
                drop_rate=drop_rate,
                qkv_bias=qkv_bias,
                attn_drop=attn_drop,
            )
            for _ in range(depth)
        )

    def block_input(self, outputs: list[Tensor]) -> Tensor:
        """What the next block reads, given the encoder's input and each block's output so far."""
        return outputs[-1]

    def forward(self, tokens: Tensor) -> Tensor:
        outputs = [tokens]
        for block in self.blocks:
            last = len(outputs) == len(self.blocks)
            outputs.append(block(self.block_input(outputs), self.keep if last else None))
        return outputs[-1]
