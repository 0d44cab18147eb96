"""A plain pre-norm transformer encoder (equations 15 and 16)."""

import math

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.registry import register_block
from hsizoo.errors import HSIZooError

# On a CPU, the fused kernel only pays for many keys and without a backward pass, and bfloat16
# softmax is slow for very few.
_MANY_KEYS, _FEW_KEYS = 64, 32
_SAFE_EXPONENT = 64  # float32 holds sums of such powers of two with room to spare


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
        if keys >= _MANY_KEYS and not (self.training and (q.is_cpu or self.drop.p)):
            return scaled_dot_product_attention(q, k, v, scale=scale)
        predicting = torch.is_inference_mode_enabled() and not self.training
        if predicting and q.is_cpu and q.dtype == torch.float32:
            # Softmax is slow on short rows. Moderate scores need no row's maximum taken off.
            powers = q * (scale / math.log(2)) @ k.mT
            if powers.numel() and max(map(abs, powers.aminmax())) < _SAFE_EXPONENT:
                return (powers.exp2_() @ v).div_(powers.sum(dim=-1, keepdim=True))
        if keys < _FEW_KEYS and q.dtype == torch.bfloat16:
            return self.drop((k @ (q * scale).mT).float().softmax(dim=-2).bfloat16()).mT @ v
        return self.drop((q * scale @ k.mT).softmax(dim=-1)) @ v  # (15)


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
        if keep is None or self.training or type(self.qkv) is not nn.Linear:  # as under an adapter
            qkv = self.qkv(self.norm1(x))
            q, k, v = rearrange(qkv, "n t (s h d) -> s n h t d", s=3, h=self.num_heads).contiguous()
            heads = self.attend(q if keep is None else q[:, :, :keep], k, v)
        else:
            heads = self._leading_heads(self.norm1(x), keep)
        x = x if keep is None else x[:, :keep]
        x = x + self.project(rearrange(heads, "n h t d -> n t (h d)"))  # (16)
        return x + self.mlp(self.norm2(x))

    def _leading_heads(self, x: Tensor, keep: int) -> Tensor:
        """With few queries, it is cheaper to take W_k into those and W_v into their results.

        The keys' bias shifts a query's scores alike, so it has no effect.
        """
        w_q, w_k, w_v = self.qkv.weight.unflatten(0, (3, self.num_heads, -1))
        width, bias = w_q.shape[1], self.qkv.bias
        b_q, _, b_v = (0, 0, 0) if bias is None else bias.view(3, -1, 1, width)
        q = torch.einsum("ntc,hdc->nhtd", x[:, :keep], w_q) + b_q
        q = torch.einsum("nhtd,hdc->nhtc", q, w_k) * (self.attend.scale or width**-0.5)
        pooled = ((q.flatten(1, 2) @ x.mT).softmax(dim=-1) @ x).unflatten(1, (self.num_heads, -1))
        return torch.einsum("nhtc,hdc->nhtd", pooled, w_v) + b_v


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
