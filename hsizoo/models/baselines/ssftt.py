"""SSFTT, the feature tokenization transformer of Sun, Zhao, Zheng and Wu (IEEE TGRS, 2022)."""

from torch import Tensor, nn

from hsizoo.blocks import SPTokenizer, TransformerBlock
from hsizoo.blocks.volume import VolumeConv, as_volume, folded
from hsizoo.errors import check_count
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import PrincipalComponents
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model


def xavier_head(num_features: int, num_classes: int) -> nn.Linear:
    """The head as SSFTT and MorphFormer start it."""
    head = nn.Linear(num_features, num_classes)
    nn.init.xavier_uniform_(head.weight)
    nn.init.normal_(head.bias, std=1e-6)
    return head


@register_model("ssftt")
class SSFTT(PatchModel):
    """A 3-D and a 2-D convolution of principal components, four tokens, and one transformer block.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window, at least 5.
        components: Principal components, at least 3.
    """

    authors_recipe = Recipe.plain("adam", 1e-3, epochs=100)

    def __init__(
        self,
        in_chans: int = 200,
        num_classes: int = 16,
        *,
        patch_size: int = 13,
        components: int = 30,
    ) -> None:
        check_count("components", components, minimum=3)
        preprocess = PrincipalComponents(in_chans, components)
        super().__init__(in_chans, num_classes, patch_size, preprocess, shared_reach=2)
        self.volume = nn.Sequential(
            VolumeConv(1, 8, 3, 3), nn.BatchNorm3d(8), nn.ReLU(inplace=True)
        )
        self.image = nn.Sequential(
            nn.Conv2d(8 * (components - 2), 64, 3), nn.BatchNorm2d(64), nn.ReLU(inplace=True)
        )
        self.tokenizer = SPTokenizer(64, num_tokens=4).narrow_init()
        self.block = TransformerBlock(num_heads=8, qkv_bias=True, scale=1 / 8)
        self.num_features = 64
        self.reset_classifier(num_classes)

    def new_head(self, num_classes: int) -> nn.Module:
        return xavier_head(self.num_features, num_classes)

    def forward_shared(self, x: Tensor) -> Tensor:
        return self.image(folded(self.volume(as_volume(x))))

    def forward_windows(self, x: Tensor) -> Tensor:
        return self.block(self.tokenizer(x), keep=1)[:, 0]
