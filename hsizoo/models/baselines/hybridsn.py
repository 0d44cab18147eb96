"""HybridSN, of Roy, Krishna, Dubey and Chaudhuri (IEEE GRSL, 2020)."""

from einops import rearrange
from torch import Tensor, nn

from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.volume import VolumeConv, as_volume, folded
from hsizoo.errors import check_count
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import PrincipalComponents
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model


def _start(layer: nn.Module) -> None:
    """As Keras does."""
    if isinstance(layer, VolumeConv | nn.Conv2d | nn.Linear) and layer.bias is not None:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)


@register_model("hybridsn")
class HybridSN(PatchModel):
    """Three 3-D convolutions of principal components, a 2-D one, and two dense layers.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window, at least 9.
        components: Principal components, at least 13. The authors take 15 for Pavia and Salinas.
    """

    authors_recipe = Recipe.plain("adam", 1e-3, batch_size=256, epochs=100)

    def __init__(
        self,
        in_chans: int = 200,
        num_classes: int = 16,
        *,
        patch_size: int = 25,
        components: int = 30,
    ) -> None:
        check_count("components", components, minimum=13)
        preprocess = PrincipalComponents(in_chans, components)
        super().__init__(in_chans, num_classes, patch_size, preprocess, shared_reach=4)
        self.volume = nn.Sequential(
            VolumeConv(1, 8, 7, 3),
            nn.ReLU(inplace=True),
            VolumeConv(8, 16, 5, 3),
            nn.ReLU(inplace=True),
            VolumeConv(16, 32, 3, 3),
            nn.ReLU(inplace=True),
        )
        self.image = nn.Conv2d(32 * (components - 12), 64, 3)
        self.dense = nn.Sequential(
            nn.Linear(64 * (patch_size - 8) ** 2, 256),
            nn.ReLU(),
            Dropout(0.4),
            nn.Linear(256, 128),
            nn.ReLU(),
            Dropout(0.4),
        )
        self.num_features = 128
        self.apply(_start)
        self.reset_classifier(num_classes)

    def new_head(self, num_classes: int) -> nn.Module:
        return super().new_head(num_classes).apply(_start)

    def forward_shared(self, x: Tensor) -> Tensor:
        return self.image(folded(self.volume(as_volume(x)))).relu_()

    def forward_windows(self, x: Tensor) -> Tensor:
        return self.dense(rearrange(x, "n c h w -> n (h w c)"))
