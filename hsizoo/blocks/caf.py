"""The transformer encoder with cross-layer adaptive fusion (equation 17)."""

import torch
from torch import Tensor, nn

from hsizoo.blocks.registry import register_block
from hsizoo.blocks.transformer import TransformerEncoder


class CrossLayerFusion(nn.Module):
    """Mixes two sequences across their tokens: U · newer + V · older + one bias per token.

    Maps two (N, T, D) sequences to one. `mix.weight` holds U and V side by side.

    Args:
        seq_len: T.
    """

    def __init__(self, seq_len: int) -> None:
        super().__init__()
        self.mix = nn.Conv1d(2 * seq_len, seq_len, 1)

    def forward(self, newer: Tensor, older: Tensor) -> Tensor:
        if self.training or type(self.mix) is not nn.Conv1d or self.mix.bias is None:
            return self.mix(torch.cat([newer, older], dim=1))
        # Without a backward pass, plain products take half the time.
        u, v = self.mix.weight[..., 0].expand(newer.shape[0], -1, -1).chunk(2, dim=2)
        return torch.baddbmm(self.mix.bias[:, None], u, newer).baddbmm(v, older)


@register_block("caf")
class CAFEncoder(TransformerEncoder):
    """A transformer whose blocks, from the third on, also see the output from two blocks back.

    Maps (N, T, D) to the same. The fusion is SpectralFormer's (Hong et al., 2022).

    Args:
        seq_len: T, the class token included.
        embed_dim: D.
        depth: The number of blocks.
        num_heads: Attention heads in each block.
        mlp_dim: The hidden width of each block's MLP.
        drop_rate: Dropout in each block.
        keep: If given, the last block computes and returns only this many leading tokens.
    """

    def __init__(
        self,
        seq_len: int,
        embed_dim: int = 64,
        *,
        depth: int = 5,
        num_heads: int = 4,
        mlp_dim: int = 8,
        drop_rate: float = 0.1,
        keep: int | None = None,
    ) -> None:
        super().__init__(
            embed_dim,
            depth=depth,
            num_heads=num_heads,
            mlp_dim=mlp_dim,
            drop_rate=drop_rate,
            keep=keep,
        )
        self.fusions = nn.ModuleList(CrossLayerFusion(seq_len) for _ in range(depth - 2))

    def block_input(self, outputs: list[Tensor]) -> Tensor:
        layer = len(outputs) - 1
        if layer < 2:
            return outputs[layer]
        return self.fusions[layer - 2](outputs[layer], outputs[layer - 2])  # (17)
