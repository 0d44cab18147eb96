"""What the trained classes look like, so that pixels of other classes can be told from them."""

import torch
from torch import Tensor

from hsizoo.models.scalemix import PROTOTYPES, MixHead
from hsizoo.training.scalemix.pixels import Pixels, thinned

_MAX_LABELS = 10_000
_LABELS_PER_PROTOTYPE = 4  # on average at least, so that the weights hold means and not pixels
_KNOWN_SHARE = 0.95


def fit_prototypes(head: MixHead, pixels: Pixels, metric: Tensor) -> None:
    """Set the head's metric, prototypes and reach.

    The reach is measured as it will be used, on new regions: prototypes from every other region
    must reach 95% of the rest.
    """
    kept = thinned(pixels.targets, _MAX_LABELS)
    points, targets = pixels.labelled[kept] @ metric, pixels.targets[kept]
    odd = pixels.regions[kept].unique(return_inverse=True)[1] % 2 == 1
    distances = [
        torch.cdist(points[~half], _prototypes(points[half], targets[half])).amin(dim=1)
        for half in (odd, ~odd)
    ]
    head.metric.copy_(metric)
    head.prototypes.copy_(_prototypes(points, targets))
    head.reach.copy_(torch.cat(distances).quantile(_KNOWN_SHARE).clamp_min(1e-3))


def _prototypes(points: Tensor, targets: Tensor) -> Tensor:
    """The same number for each class: where a class needs fewer, they repeat."""
    centres = [_centres(points[targets == target]) for target in targets.unique()]
    return torch.cat([found[torch.arange(PROTOTYPES) % len(found)] for found in centres])


def _centres(points: Tensor) -> Tensor:
    """A few rounds of k-means. A centre that is a single pixel is dropped if there are others."""
    count = max(1, min(PROTOTYPES, len(points) // _LABELS_PER_PROTOTYPE))
    centres = points[torch.randperm(len(points))[:count]]
    for _ in range(5):
        nearest = torch.cdist(points, centres).argmin(dim=1)
        sizes = nearest.bincount(minlength=len(centres))
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        centres = (sums / sizes[:, None])[sizes >= min(2, len(points))]
    return centres
