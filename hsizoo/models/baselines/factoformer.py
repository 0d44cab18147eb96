"""FactoFormer, of Mohamed, Haghighat, Fernando, Sridharan, Fookes and Moghadam (2024)."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from hsizoo.blocks import SequenceEmbedding, TransformerEncoder
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import MinMax
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model

_MASKED = 0.7


class _Encoder(nn.Module):
    """From (N, tokens, values) to the class token's (N, `dim`)."""

    def __init__(self, tokens: int, values: int, dim: int) -> None:
        super().__init__()
        self.project = nn.Linear(values, dim)
        self.embed = SequenceEmbedding(tokens, dim, drop_rate=0.1, position_std=0)
        self.encoder = TransformerEncoder(
            dim, mlp_dim=dim // 8, keep=1, qkv_bias=True, attn_drop=0.1
        )
        self.norm1, self.norm2 = nn.LayerNorm(dim), nn.LayerNorm(dim, eps=1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm2(self.norm1(self.encoder(self.embed(self.project(x)))[:, 0]))


class _Reconstruction(nn.Module):
    """An encoder's pretext loss: 70% of its tokens are masked, and all are to be recovered."""

    def __init__(self, encoder: _Encoder) -> None:
        super().__init__()
        values, dim = encoder.project.in_features, encoder.project.out_features
        self.project, self.embed, self.norm1 = encoder.project, encoder.embed, encoder.norm1
        self.blocks, self.norm2 = encoder.encoder.blocks, nn.LayerNorm(dim, eps=1e-6)
        self.mask_token = nn.Parameter(
            nn.init.trunc_normal_(torch.empty(dim), 0, 0.02, -0.02, 0.02)
        )
        self.head = nn.Linear(dim, values)

    def forward(self, x: Tensor) -> Tensor:
        rank = torch.rand(x.shape[:2], device=x.device).argsort(dim=1)
        masked = rank[..., None] < int(_MASKED * x.shape[1])
        tokens = self.embed(torch.where(masked, self.mask_token, self.project(x)))
        for block in self.blocks:
            tokens = block(tokens)
        return mse_loss(self.head(self.norm2(self.norm1(tokens[:, 1:]))).float(), x.float())


class _Pretext(nn.Module):
    """The two encoders share no weight, so training on this sum trains each alone."""

    def __init__(self, spatial: _Encoder, spectral: _Encoder) -> None:
        super().__init__()
        self.spatial, self.spectral = _Reconstruction(spatial), _Reconstruction(spectral)

    def forward(self, x: Tensor) -> Tensor:
        pixels = rearrange(x, "n b h w -> n (h w) b")
        return self.spatial(pixels) + self.spectral(pixels.mT)


@register_model("factoformer")
class FactoFormer(PatchModel):
    """One transformer over a window's pixels and one over its bands.

    From scratch, `fit` first pretrains both to recover masked tokens of the scene's pixels.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window.
    """

    recipe = Recipe(pretraining=Recipe(batch_size=32, edge_mix=0, pace=2))
    authors_recipe = Recipe.plain(
        "adam",
        3e-4,
        schedule="tenths",
        batch_size=32,
        epochs=80,
        pretraining=Recipe.plain("adam", 5e-4, schedule="tenths", batch_size=32, epochs=200),
    )

    def __init__(self, in_chans: int = 200, num_classes: int = 16, *, patch_size: int = 7) -> None:
        super().__init__(in_chans, num_classes, patch_size, MinMax(in_chans, "bands"))
        self.spatial = _Encoder(patch_size**2, in_chans, 64)
        self.spectral = _Encoder(in_chans, patch_size**2, 32)
        self.join, self.num_features = nn.Linear(96, 96), 96
        self.reset_classifier(num_classes)

    def pretext(self) -> nn.Module:
        return _Pretext(self.spatial, self.spectral)

    def forward_windows(self, x: Tensor) -> Tensor:
        pixels = rearrange(x, "n b h w -> n (h w) b")
        return self.join(torch.cat([self.spatial(pixels), self.spectral(pixels.mT)], dim=1))
