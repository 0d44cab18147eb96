"""MorphFormer, of Roy, Deria, Shah, Haut, Du and Plaza (IEEE TGRS, 2023)."""

import torch
from einops import rearrange
from torch import Tensor, nn

from hsizoo.blocks import Attend, Morphology, SPTokenizer
from hsizoo.blocks.dropout import Dropout
from hsizoo.blocks.volume import VolumeConv, as_volume
from hsizoo.errors import check_count
from hsizoo.models.baselines.ssftt import xavier_head
from hsizoo.models.patch import PatchModel
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model

_TOKENS, _SIDE, _DIM, _HEADS = 32, 8, 64, 8


class _Block(nn.Module):
    """Replaces the tokens, seen as 8 x 8 images, by their morphology. The class token reads them.

    Maps (N, 33, 64) to the same.
    """

    def __init__(self, kernel_size: int) -> None:
        super().__init__()
        half = _TOKENS // 2
        self.morphology = Morphology(_TOKENS, _TOKENS, kernel_size)  # for both branches at once
        self.spectral = nn.ModuleList(nn.Conv2d(half, half, 1) for _ in range(2))
        self.spatial = nn.ModuleList(nn.Conv2d(half, half, 3, padding=1) for _ in range(2))
        self.finish = nn.Sequential(nn.BatchNorm2d(_TOKENS), nn.GELU())
        self.norm1, self.norm2 = (nn.LayerNorm(_DIM, eps=1e-6) for _ in range(2))
        self.q, self.kv = nn.Linear(_DIM, _DIM, bias=False), nn.Linear(_DIM, 2 * _DIM, bias=False)
        self.attend = Attend(drop_rate=0.1)
        self.project = nn.Sequential(nn.Linear(_DIM, _DIM), Dropout(0.1))

    def forward(self, x: Tensor) -> Tensor:
        cls_token, images = x[:, :1], x[:, 1:].unflatten(2, (_SIDE, _SIDE))
        eroded, dilated = (maps.chunk(2, dim=1) for maps in self.morphology(images))
        branches = [
            convs[0](eroded[half]) + convs[1](dilated[half])
            for half, convs in enumerate((self.spectral, self.spatial))
        ]
        tokens = self.finish(torch.cat(branches, dim=1)).flatten(2)
        normed = self.norm1(torch.cat([cls_token, tokens], dim=1))
        q = rearrange(self.q(normed[:, :1]), "n 1 (h d) -> n h 1 d", h=_HEADS)
        k, v = rearrange(self.kv(normed), "n t (s h d) -> s n h t d", s=2, h=_HEADS).contiguous()
        read = self.project(rearrange(self.attend(q, k, v), "n h 1 d -> n 1 (h d)"))
        return torch.cat([self.norm2(cls_token + read), tokens], dim=1)


@register_model("morphformer")
class MorphFormer(PatchModel):
    """Convolutions, 32 tokens, and two blocks of learned erosions and dilations.

    Args:
        in_chans: The number of bands, at least 9.
        num_classes: The number of classes.
        patch_size: The side of the window.
    """

    authors_recipe = Recipe.plain("adam", 5e-4, schedule="tenths", weight_decay=5e-3, epochs=500)

    def __init__(self, in_chans: int = 200, num_classes: int = 16, *, patch_size: int = 11) -> None:
        check_count("in_chans", in_chans, minimum=9)
        super().__init__(in_chans, num_classes, patch_size)
        channels = 8 * (in_chans - 8)
        self.volume, self.volume_norm = VolumeConv(1, 8, 9, 3, pad_side=1), nn.BatchNorm1d(8)
        self.grouped = nn.Conv2d(channels, _DIM, 3, padding=1, groups=8 if in_chans % 2 else 16)
        self.pointwise = nn.Conv2d(channels, _DIM, 1)
        self.finish = nn.Sequential(nn.BatchNorm2d(_DIM), nn.ReLU(inplace=True))
        self.tokenizer = SPTokenizer(_DIM, drop_rate=0, position_std=None).narrow_init()
        self.blocks = nn.Sequential(_Block(3), _Block(5))
        self.norm, self.num_features = nn.LayerNorm(_DIM, eps=1e-6), _DIM
        self.reset_classifier(num_classes)

    def new_head(self, num_classes: int) -> nn.Module:
        return xavier_head(self.num_features, num_classes)

    def forward_windows(self, x: Tensor) -> Tensor:
        # The groups split the filters, so these vary slowest in the folded channels.
        spectra = rearrange(self.volume(as_volume(x)), "n f h w b -> (n h w) f b").contiguous()
        spectra = self.volume_norm(spectra).relu_().view(x.shape[0], *x.shape[2:], -1)
        x = rearrange(spectra, "n h w c -> n c h w")
        tokens = self.tokenizer(self.finish(self.grouped(x) + self.pointwise(x)))
        return self.norm(self.blocks(tokens)[:, 0])
