"""A plain vision transformer: the base of DBAIE's ablation."""

from torch import Tensor, nn

from hsizoo.blocks import PixelTokenizer, TransformerEncoder
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import Whitening
from hsizoo.models.registry import register_model


@register_model("vit")
class ViT(PatchModel):
    """One token per pixel and five transformer blocks. It equals `dbaie` with all slots empty.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window.
    """

    def __init__(self, in_chans: int = 200, num_classes: int = 16, *, patch_size: int = 7) -> None:
        super().__init__(in_chans, num_classes, patch_size, Whitening(in_chans))
        self.tokenizer = PixelTokenizer(in_chans, patch_size=patch_size)
        self.encoder = TransformerEncoder(keep=1)
        self.norm, self.num_features = nn.LayerNorm(64), 64
        self.reset_classifier(num_classes)

    def forward_windows(self, x: Tensor) -> Tensor:
        return self.norm(self.encoder(self.tokenizer(x))[:, 0])
