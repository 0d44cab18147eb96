"""DBDA, the double-branch dual-attention network of Li, Zheng, Duan, Yang and Wang (2020)."""

import torch
from einops import rearrange
from torch import Tensor, nn

from hsizoo.blocks import ChannelSimilarity, PositionAttention
from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.mish import Mish
from hsizoo.errors import check_count
from hsizoo.models.patch import PatchModel
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model

_STEM, _GROWTH, _DIM = 24, 12, 60


def _activation(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels, eps=1e-3), Mish())


class _DenseBlock(nn.Module):
    """Three units, each of which appends 12 maps to all before it. From 24 channels to 60."""

    def __init__(self, kernel: tuple[int, int]) -> None:
        super().__init__()
        padding = (kernel[0] // 2, kernel[1] // 2)
        self.units = nn.ModuleList(
            _activation(channels).append(nn.Conv2d(channels, _GROWTH, kernel, padding=padding))
            for channels in range(_STEM, _DIM, _GROWTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        for unit in self.units:
            x = torch.cat([x, unit(x)], dim=1)
        return x


class _Pool(nn.Module):
    """Multiplies (N, 60, h, w) by itself plus its attention, and averages it to (N, 60)."""

    def __init__(self, attention: nn.Module) -> None:
        super().__init__()
        self.attention, self.gamma = attention, nn.Parameter(torch.zeros(()))
        self.finish = _activation(_DIM).append(Dropout(0.5))

    def forward(self, x: Tensor) -> Tensor:
        return self.finish((self.gamma * self.attention(x) + x) * x).mean(dim=(2, 3))


@register_model("dbda")
class DBDA(PatchModel):
    """A dense block along the bands with channel attention, beside one across the window with
    position attention.

    Args:
        in_chans: The number of bands, at least 8.
        num_classes: The number of classes.
        patch_size: The side of the window.
    """

    authors_recipe = Recipe.plain("adam", 5e-4, schedule="waves", batch_size=16, epochs=200)

    def __init__(self, in_chans: int = 200, num_classes: int = 16, *, patch_size: int = 9) -> None:
        check_count("in_chans", in_chans, minimum=8)
        super().__init__(in_chans, num_classes, patch_size)
        self.spectral_stem = nn.Linear(7, _STEM)
        self.spectral_block = nn.Sequential(_DenseBlock((1, 7)), _activation(_DIM))
        self.spectral_sum = nn.Linear((in_chans - 6) // 2 * _DIM, _DIM)
        self.spectral_pool = _Pool(ChannelSimilarity(negate=True))
        self.spatial_stem = nn.Conv2d(in_chans, _STEM, 1)
        self.spatial_block = _DenseBlock((3, 3))
        self.spatial_pool = _Pool(PositionAttention(_DIM))
        self.num_features = 2 * _DIM
        self.reset_classifier(num_classes)

    def forward_shared(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The spectral branch sees one pixel at a time, so its images are pixels by bands."""
        stem = self.spectral_stem(rearrange(x, "n b h w -> n (h w) b").unfold(2, 7, 2))
        maps = rearrange(self.spectral_block(stem.permute(0, 3, 1, 2)), "n c p b -> n p (b c)")
        span = self.spectral_sum.in_features  # an odd band count leaves room for two positions
        sums = [
            self.spectral_sum(maps[..., at : at + span])
            for at in range(0, maps.shape[2] - span + 1, _DIM)
        ]
        spectral = rearrange(torch.cat(sums, dim=2), "n (h w) c -> n c h w", h=x.shape[2])
        return spectral, self.spatial_stem(x)

    def forward_windows(self, x: tuple[Tensor, Tensor]) -> Tensor:
        spectral = rearrange(x[0], "n (b c) h w -> n (h w) b c", c=_DIM).contiguous()
        spatial = self.spatial_block(x[1].contiguous(memory_format=torch.channels_last))
        pooled = self.spectral_pool(spectral.permute(0, 3, 1, 2)), self.spatial_pool(spatial)
        return torch.cat(pooled, dim=1)
