"""GSC-ViT, the groupwise separable convolutional ViT of Zhao, Xu, Li and Plaza (2024)."""

from einops import rearrange
from torch import Tensor, nn

from hsizoo.blocks.windows import SIDE, WindowAttention
from hsizoo.errors import HSIZooError
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import MinMax
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]


class _Stage(nn.Module):
    """Grouped convolutions, then window attention with a residual round it."""

    def __init__(self, in_dim: int, dim: int, num_heads: int, groups: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            nn.Conv2d(in_dim, dim, 1, groups=groups),
            nn.Conv2d(dim, dim, 3, padding=1, groups=groups),
            *_activation(dim),
        )
        self.attention = nn.Sequential(
            nn.LayerNorm(dim),
            WindowAttention(dim, num_heads),
            nn.LayerNorm(dim),
            nn.Linear(dim, dim),
        )
        self.finish = nn.Sequential(*_activation(dim))

    def forward(self, x: Tensor) -> Tensor:
        y = self.convs(x)
        attended = self.attention(rearrange(y, "n c h w -> n h w c"))
        return self.finish(y + rearrange(attended, "n h w c -> n c h w"))


@register_model("gscvit")
class GSCViT(PatchModel):
    """Two stages of grouped convolutions and attention within and between 4 x 4 windows.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window, a multiple of 4 from 8 up.
        num_heads: The authors take 16 for Indian Pines, and 1 for most other scenes.
        groups: Of the convolutions. They take 8 for Indian Pines, and 16 for most others.
    """

    authors_recipe = Recipe.plain(
        "adamw", 1e-3, weight_decay=0.05, batch_size=128, turn=0.5, epochs=200
    )

    def __init__(
        self,
        in_chans: int = 200,
        num_classes: int = 16,
        *,
        patch_size: int = 8,
        num_heads: int = 16,
        groups: int = 8,
    ) -> None:
        if patch_size % SIDE or patch_size == SIDE:
            raise HSIZooError(f"gscvit's patch_size must be 8, 12, 16 and so on, not {patch_size}.")
        super().__init__(in_chans, num_classes, patch_size, MinMax(in_chans, "centred"))
        self.stem = nn.Sequential(nn.Conv2d(in_chans, 256, 1), *_activation(256), *_activation(256))
        self.stages = nn.Sequential(
            _Stage(256, 128, num_heads, groups), _Stage(128, 64, num_heads, groups)
        )
        self.norm, self.num_features = nn.LayerNorm(64), 64
        self.reset_classifier(num_classes)

    def forward_shared(self, x: Tensor) -> Tensor:
        return self.stem(x)

    def forward_windows(self, x: Tensor) -> Tensor:
        return self.norm(self.stages(x).mean(dim=(2, 3)))
