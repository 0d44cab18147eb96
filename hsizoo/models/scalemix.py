"""ScaleMix: a dense model that mixes a pixel's own spectrum with its context at four ranges."""

from typing import Self, cast

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import pad

from hsizoo.blocks import EdgeContext
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.statistics import BandStatistics
from hsizoo.errors import HSIZooError
from hsizoo.models.base import HSIModel
from hsizoo.models.projection import Projection
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import register_model

VIEWS = ("spectrum", "shape", "near", "mid", "far", "wide")
PROTOTYPES = 16  # per class
_PRIOR_SIZE = 24


class MixHead(nn.Module):
    """An MLP from the views to logits, and what the classes' training pixels looked like.

    Attributes:
        metric: Maps the views to the space in which distances count.
        prototypes: Means of groups of training pixels there.
        reach: The distance from them at which a pixel is unknown.
    """

    metric: Tensor
    prototypes: Tensor
    reach: Tensor

    def __init__(self, num_features: int, hidden_dim: int, num_classes: int) -> None:
        super().__init__()
        self.first = nn.Linear(num_features, hidden_dim)
        self.second = nn.Linear(hidden_dim, hidden_dim)
        self.classifier = nn.Linear(hidden_dim, num_classes)
        self.register_buffer("metric", torch.zeros(num_features, num_features))
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES * num_classes, num_features))
        self.register_buffer("reach", torch.zeros(()))

    def forward(self, views: Tensor) -> Tensor:
        return self.classifier(self.second(self.first(views).relu_()).relu_())


@register_model("scalemix")
class ScaleMix(HSIModel):
    """A module from (N, bands, H, W) images, in the scene's own units, to (N, classes, H, W).

    NaN marks a pixel without data. Its logits mean nothing, and it affects no other pixel's.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        width: Components in each of the projection's four sets.
        hidden_dim: The width of the head's two hidden layers.

    Attributes:
        view_sizes: The channels of each view: spectrum, shape, near, mid, far and wide.
        prior: The pretrained part, which `fit` reads. All zeros from scratch.
        pretraining_withheld: Whether `fit` has just left it out, since it had seen the scene.
    """

    recipe = Recipe(
        learning_rate=0.02,
        weight_decay=0.01,
        batch_size=512,
        label_smoothing=0,
        pace=3,
        min_steps=300,
        max_steps=3000,
    )

    prior: Tensor
    pretraining_withheld = False

    def __init__(
        self, in_chans: int = 200, num_classes: int = 16, *, width: int = 16, hidden_dim: int = 128
    ) -> None:
        super().__init__(in_chans, num_classes, EdgeContext.halo, Projection(in_chans, width))
        self.context = EdgeContext()
        self.register_buffer("prior", torch.zeros(_PRIOR_SIZE))
        self.view_sizes = [width] * 2 + [2 * width + 1] * 4
        self.num_features, self.hidden_dim = sum(self.view_sizes), hidden_dim
        self.reset_classifier(num_classes)

    def new_head(self, num_classes: int) -> MixHead:
        return MixHead(self.num_features, self.hidden_dim, num_classes)

    def fit_preprocessing(self, statistics: BandStatistics) -> None:
        super().fit_preprocessing(statistics)
        images = []
        for patch in statistics.patches:
            valid = torch.from_numpy(valid_pixels(patch, statistics.usable))[None]
            images.append(_images(self.preprocess(torch.from_numpy(patch))[None], valid)[1:])
        self.context.calibrate(images)
        if isinstance(self.head, MixHead):
            self.head.reach.zero_()  # its prototypes are views under the old projection

    def forward_features(self, x: Tensor) -> Tensor:
        if x.ndim != 4 or x.shape[1] != self.in_chans:
            raise HSIZooError(
                f"{self.name} takes images of shape (N, {self.in_chans} bands, H, W), not "
                f"{tuple(x.shape)}. To adapt it to another sensor, use `fit`."
            )
        x = rearrange(x, "n b h w -> n h w b")
        valid = self.preprocess.valid(x)
        return self._views(
            *(pad(part, (self.halo,) * 4) for part in _images(self.preprocess(x), valid))
        )

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        return super().forward_head(features.movedim(1, -1), pre_logits).movedim(-1, 1)

    def for_prediction(self) -> Self:
        """The widest views are not computed if the head gives them no weight."""
        model = super().for_prediction()
        if isinstance(head := model.head, MixHead):
            read = head.first.weight.any(dim=0) | head.metric.any(dim=1)
            while len(model.view_sizes) > 2 and not read[sum(model.view_sizes[:-1]) :].any():
                model.view_sizes.pop()
            model.num_features = size = sum(model.view_sizes)
            head.first.weight.data, head.metric = head.first.weight[:, :size], head.metric[:size]
        return model

    def forward_tile(self, tile: Tensor, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        views = self._views(*_images(tile[None], torch.from_numpy(valid)[None].to(tile.device)))
        pixels = views[0].flatten(1).T
        if len(centres) == len(pixels):
            return pixels
        rows = (centres - self.halo) @ [views.shape[-1], 1]
        return pixels[torch.from_numpy(rows).to(tile.device)]

    @property
    def knows_its_classes(self) -> bool:
        return isinstance(self.head, MixHead) and bool(self.head.reach > 0)

    def strangeness(self, features: Tensor) -> Tensor:
        head = cast(MixHead, self.head)
        return torch.cdist(features @ head.metric, head.prototypes).amin(dim=1) / head.reach

    def _views(self, own: Tensor, carried: Tensor, valid: Tensor) -> Tensor:
        inner, count = slice(self.halo, -self.halo), len(self.view_sizes) - 2
        return torch.cat([own[..., inner, inner], *self.context(carried, valid, count)], dim=1)


def _images(channels: Tensor, valid: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From (N, H, W, channels): the pixel's own views, the context's input, and `valid`."""
    own, carried = channels.permute(0, 3, 1, 2).chunk(2, dim=1)
    weight = valid[:, None].to(own.dtype)
    return own, carried.nan_to_num().mul_(weight), weight
