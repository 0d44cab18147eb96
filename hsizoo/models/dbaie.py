"""DBAIE-Net, the double-branch attention interaction encoder."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch
from timm.layers import ConvNormAct
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from hsizoo.blocks import SSDIE, SPTokenizer, create_block, folding
from hsizoo.blocks.tokenizer import ProjectedTokenizer
from hsizoo.errors import HSIZooError
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import Whitening
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model

_SLOTS = ("attention", "interaction", "tokenizer", "encoder")


@register_model("dbaie")
class DBAIE(PatchModel):
    """DBAIE-Net, assembled from four slots that take registered block names.

    Each block's constructor gets those of the sizes below that it names. The encoder may also
    name `seq_len`, the tokenizer's output length, and `keep`, the number of leading tokens that
    are read from its output.

    Args:
        in_chans: B, the number of bands.
        num_classes: The number of classes.
        patch_size: w, the side of the window.
        attention: Maps (A, A') to (E, M). With `None`, E = A and M = A'.
        interaction: Maps (E, M, X) to B channels. With `None`, PWConv(E + M) + X; if `attention`
            is `None` too, there is no stem and X passes straight on.
        tokenizer: Maps (N, B, w, w) to tokens, class token first. With `None`, one per pixel.
        encoder: Maps tokens to tokens. With `None`, the same transformer without fusion.
        dim: C, the channels of the stem.
        reduction: C over the inner widths of the attention.
        expansion: The inner width of the inverted residual block over C.
        num_tokens: n, the number of semantic tokens.
        embed_dim: The width of a token.
        depth: The number of transformer blocks.
        num_heads: Attention heads in each.
        mlp_dim: The hidden width of each one's MLP.
        drop_rate: Dropout in the tokenizer and the encoder.
    """

    authors_recipe: ClassVar[Recipe | None] = Recipe(epochs=600)  # the paper names no optimiser

    def __init__(
        self,
        in_chans: int = 200,
        num_classes: int = 16,
        *,
        patch_size: int = 7,
        attention: str | None = "dbam",
        interaction: str | None = "ssdie",
        tokenizer: str | None = "sp",
        encoder: str | None = "caf",
        dim: int = 64,
        reduction: int = 8,
        expansion: int = 2,
        num_tokens: int = 32,
        embed_dim: int = 64,
        depth: int = 5,
        num_heads: int = 4,
        mlp_dim: int = 8,
        drop_rate: float = 0.1,
    ) -> None:
        super().__init__(in_chans, num_classes, patch_size, Whitening(in_chans))
        sizes = {key: value for key, value in self.model_args.items() if key not in _SLOTS}
        self.attention = create_block(attention, **sizes) if attention else None
        self.interaction = None
        if attention or interaction:
            self.spectral_stem = ConvNormAct(in_chans, dim, 1)
            self.spatial_stem = ConvNormAct(dim, dim, 3)
            self.interaction = create_block(interaction or "sum", **sizes)
            self.skip: nn.Module = nn.Identity()  # the way of X round the blocks
        self.tokenizer = create_block(tokenizer or "pixel", **sizes)
        seq_len = self._trial(self._tokenize).shape[1]
        self.encoder = create_block(encoder or "transformer", **sizes, seq_len=seq_len, keep=1)
        self.norm = nn.LayerNorm(embed_dim)
        self.num_features = embed_dim
        self.reset_classifier(num_classes)
        self._trial(self.forward_windows)

    def forward_shared(self, x: Tensor) -> tuple[Tensor, ...]:
        return (x,) if self.interaction is None else (self.skip(x), self.spectral_stem(x))

    def padded_conv(self) -> nn.Conv2d | None:
        plain = self.interaction is not None and type(self.spatial_stem.conv) is nn.Conv2d
        return self.spatial_stem.conv if plain else None

    def _tokenize(self, shared: tuple[Tensor, ...]) -> Tensor:
        if self.interaction is None:
            return self.tokenizer(*shared)
        x, a, *convolved = shared
        a_prime = self.spatial_stem.bn(*convolved) if convolved else self.spatial_stem(a)
        e, m = (a, a_prime) if self.attention is None else self.attention(a, a_prime)
        return self.tokenizer(self.interaction(e, m, x))

    def forward_windows(self, x: tuple[Tensor, ...]) -> Tensor:
        return self.norm(self.encoder(self._tokenize(x))[:, 0])

    @torch.no_grad()
    def for_prediction(self) -> Self:
        """Only W_a and W_v read equation 9's sum, so each of its terms takes them in instead.

        The B channels are then never formed, and X is projected once per pixel.
        """
        model = super().for_prediction()
        ssdie, tokenizer = model.interaction, model.tokenizer
        if type(ssdie) is SSDIE and type(tokenizer) is SPTokenizer:
            matrix = torch.cat([tokenizer.w_a, tokenizer.w_v], dim=1).T
            conv: Any = fuse_conv_bn_eval(ssdie.pointwise, ssdie.norm)
            ssdie.pointwise = folding.pointwise(matrix @ conv.weight.flatten(1))
            ssdie.add_module("norm", nn.Identity())
            model.skip = folding.pointwise(matrix, matrix @ conv.bias)
            model.tokenizer = ProjectedTokenizer(tokenizer)
        return model

    @torch.no_grad()
    def _trial(self, stage: Callable[[tuple[Tensor, ...]], Tensor]) -> Tensor:
        """Run a blank window through the network, to learn whether its blocks fit together."""
        self.eval()
        try:
            blank = torch.zeros(1, self.in_chans, self.patch_size, self.patch_size)
            return stage(self.forward_shared(blank))
        except (TypeError, ValueError, RuntimeError) as error:
            slots = ", ".join(f"{slot}={self.model_args[slot]!r}" for slot in _SLOTS)
            raise HSIZooError(f"A block does not fit its slot ({slots}): {error}") from error
        finally:
            self.train()
