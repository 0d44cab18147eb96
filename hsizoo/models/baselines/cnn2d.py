"""A small 2-D CNN of principal components, joined with the centre's spectrum."""

import torch
from timm.layers import ConvNormAct
from torch import Tensor, nn

from hsizoo.blocks.dropout import Dropout
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import PrincipalComponents
from hsizoo.models.registry import register_model

_REACH, _DIM = 3, 64


@register_model("cnn2d")
class CNN2D(PatchModel):
    """Three unpadded 3 x 3 convolutions and a mean, beside a dense layer on the centre pixel.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window, at least 7.
        components: Principal components.
    """

    def __init__(
        self,
        in_chans: int = 200,
        num_classes: int = 16,
        *,
        patch_size: int = 9,
        components: int = 30,
    ) -> None:
        preprocess = PrincipalComponents(in_chans, components, keep_bands=True)
        super().__init__(in_chans, num_classes, patch_size, preprocess, shared_reach=_REACH)
        self.components, self.num_features = components, 2 * _DIM
        self.spatial = nn.Sequential(
            *(ConvNormAct(dim, _DIM, 3, padding=0) for dim in (components, _DIM, _DIM))
        )
        self.spectral = ConvNormAct(in_chans, _DIM, 1)
        self.join = nn.Sequential(nn.Linear(2 * _DIM, 2 * _DIM), nn.ReLU(), Dropout(0.2))
        self.reset_classifier(num_classes)

    def forward_shared(self, x: Tensor) -> tuple[Tensor, Tensor]:
        bands = x[:, self.components :, _REACH:-_REACH, _REACH:-_REACH]
        return self.spatial(x[:, : self.components]), self.spectral(bands)

    def forward_windows(self, x: tuple[Tensor, Tensor]) -> Tensor:
        spatial, spectral = x
        centre = spectral[..., spectral.shape[2] // 2, spectral.shape[3] // 2]
        return self.join(torch.cat([spatial.mean(dim=(2, 3)), centre], dim=1))
