"""SpectralFormer, of Hong, Han, Yao, Gao, Zhang, Plaza and Chanussot (IEEE TGRS, 2022)."""

from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import pad

from hsizoo.blocks import CAFEncoder, SequenceEmbedding
from hsizoo.errors import check_count
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import MinMax
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model


@register_model("spectralformer")
class SpectralFormer(PatchModel):
    """A transformer with cross-layer fusion and one token for each band and its neighbours.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: The side of the window.
        group_size: Bands in a token. They wrap round at the ends. The authors take 7 for Pavia.
    """

    recipe = Recipe(batch_size=32, pace=100, max_steps=30_000)  # it is slow to fit its labels
    authors_recipe = Recipe.plain("adam", 5e-4, schedule="tenths", weight_decay=5e-3, epochs=300)

    def __init__(
        self,
        in_chans: int = 200,
        num_classes: int = 16,
        *,
        patch_size: int = 7,
        group_size: int = 3,
    ) -> None:
        check_count("in_chans", in_chans, minimum=group_size // 2)
        super().__init__(in_chans, num_classes, patch_size, MinMax(in_chans, "bands"))
        self.group_size, self.num_features = group_size, 64
        self.project = nn.Linear(group_size * patch_size**2, 64)
        self.embed = SequenceEmbedding(in_chans, 64, drop_rate=0.1, position_std=1)
        nn.init.normal_(self.embed.cls_token)
        self.encoder = CAFEncoder(in_chans + 1, keep=1)
        self.norm = nn.LayerNorm(64)
        self.reset_classifier(num_classes)

    def forward_windows(self, x: Tensor) -> Tensor:
        size = self.group_size
        bands = pad(rearrange(x, "n b h w -> n (h w) b"), (size // 2, (size - 1) // 2), "circular")
        groups = rearrange(bands.unfold(2, size, 1), "n p b g -> n b (g p)")
        return self.norm(self.encoder(self.embed(self.project(groups)))[:, 0])
