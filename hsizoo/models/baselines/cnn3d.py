"""The 3-D CNN of Ben Hamida, Benoit, Lambert and Ben Amar (IEEE TGRS, 2018)."""

from torch import Tensor, nn

from hsizoo.blocks.volume import VolumeConv, as_volume, folded
from hsizoo.errors import check_count
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import MinMax
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model


def _start(layer: nn.Module) -> None:
    if isinstance(layer, VolumeConv | nn.Linear) and layer.bias is not None:
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)


@register_model("cnn3d")
class CNN3D(PatchModel):
    """Six 3-D convolutions, three of which stand in for pooling along the bands.

    Args:
        in_chans: The number of bands, at least 3.
        num_classes: The number of classes.
        patch_size: The side of the window, at least 5.
    """

    recipe = Recipe(pace=100, max_steps=30_000)  # its steps are cheap, and it needs many
    authors_recipe = Recipe.plain("sgd", 0.01, weight_decay=5e-4, batch_size=100, epochs=100)

    def __init__(self, in_chans: int = 200, num_classes: int = 16, *, patch_size: int = 5) -> None:
        check_count("in_chans", in_chans, minimum=3)
        super().__init__(
            in_chans, num_classes, patch_size, MinMax(in_chans, "cube"), shared_reach=2
        )
        self.layers = nn.Sequential(
            VolumeConv(1, 20, 3, 3),
            nn.ReLU(inplace=True),
            VolumeConv(20, 20, 3, stride=2, pad_bands=1),
            VolumeConv(20, 35, 3, 3, pad_bands=1),
            nn.ReLU(inplace=True),
            VolumeConv(35, 35, 3, stride=2, pad_bands=1),
            VolumeConv(35, 35, 3, pad_bands=1),
            nn.ReLU(inplace=True),
            VolumeConv(35, 35, 2, stride=2, pad_bands=1),
            nn.ReLU(inplace=True),
        )
        self.num_features = 35 * ((in_chans + 1) // 4 // 2 + 1) * (patch_size - 4) ** 2
        self.layers.apply(_start)
        self.reset_classifier(num_classes)

    def new_head(self, num_classes: int) -> nn.Module:
        return super().new_head(num_classes).apply(_start)

    def forward_shared(self, x: Tensor) -> Tensor:
        return folded(self.layers(as_volume(x)))

    def forward_windows(self, x: Tensor) -> Tensor:
        return x.flatten(1)
