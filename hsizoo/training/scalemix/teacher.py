"""One kernel ridge classifier per view, mixed by how well each predicts left-out regions."""

import numpy as np
import scipy.optimize
import scipy.special
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from hsizoo.training.scalemix.pixels import Pixels, thinned

_MAX_LABELS = 4000  # the fit grows with the cube of this number
_POLYGON = 5  # pixels
_RIDGE = 0.01
_TEXTURE_GAIN = 0.35

# For each of spectrum, shape, near, mid, far and wide:
_SHRINKAGE = (1, 1e6, 0.5, 0.5, 0.5, 0.5)  # of the within-class covariance towards a sphere
_COST = np.array([0.5, 0, 0.5, 0.5, 0.4, 0.5])  # per unit of weight: ties go to the pixel's shape
_SQUARED_COST = np.array([0.15, 0.02, 0.15, 0.15, 0.03, 0.15])
_LEAST_WEIGHT = (0, 1e-3, 0, 0, 0, 0)


class Teacher:
    """A classifier of views that is fitted in closed form. It is slow, and holds its labels' views.

    Attributes:
        targets: (n, classes) one-hot labels of the pixels that it keeps.
        metrics: For each view, the matrix that makes Euclidean distances suit the classes.
        anchors: For each view, those pixels under its metric.
        left_out: (views, n, classes) scores of each pixel, had its region not been labelled.
        weights: (views,) factors from scores to calibrated logits.
    """

    def __init__(self, pixels: Pixels, sizes: list[int]) -> None:
        kept, self.sizes = thinned(pixels.targets, _MAX_LABELS), sizes
        self.targets, regions = one_hot(pixels.targets[kept]).float(), pixels.regions[kept]
        views = pixels.labelled[kept].split(sizes, dim=1)
        near = torch.cat([pixels.sample, pixels.labelled[kept]]).split(sizes, dim=1)[2]
        gains = [torch.ones(size) for size in sizes[:2]] + [_context_gain(near)] * 4
        self.metrics = [
            gain[:, None] * _metric(view * gain, self.targets, shrinkage)
            for view, gain, shrinkage in zip(views, gains, _SHRINKAGE, strict=True)
        ]
        self.anchors = [view @ metric for view, metric in zip(views, self.metrics, strict=True)]
        fits = [_kernel_ridge(anchors, self.targets, regions) for anchors in self.anchors]
        self.coefficients, self.left_out = map(torch.stack, zip(*fits, strict=True))
        scattered = bool(pixels.regions.bincount()[pixels.regions].median() < _POLYGON)
        weights = _mix(self.left_out, self.targets, regions, scattered)
        self.weights = weights + torch.tensor(_LEAST_WEIGHT)

    @property
    def shares(self) -> Tensor:
        """The weights, as parts of a whole."""
        return self.weights / self.weights.sum()

    @property
    def metric(self) -> Tensor:
        """The map of all views into one space, where each counts by its share."""
        return torch.block_diag(*map(torch.mul, self.metrics, self.shares.sqrt()))

    def distances(self, views: Tensor) -> Tensor:
        """From (m, features) to (views, m, n) distances from the anchors."""
        parts = zip(views.split(self.sizes, dim=1), self.metrics, self.anchors, strict=True)
        return torch.stack([_distances(view @ metric, anchors) for view, metric, anchors in parts])

    def scores(self, distances: Tensor) -> Tensor:
        """From `distances` to each view's (m, classes) scores."""
        return _kernel(distances) @ self.coefficients

    def logits(self, scores: Tensor) -> Tensor:
        return torch.tensordot(self.weights, scores, dims=1)


def _distances(points: Tensor, anchors: Tensor) -> Tensor:
    centre = anchors.mean(dim=0)  # far from the origin, float32 would lose small distances
    return torch.cdist(points - centre, anchors - centre)


def _kernel(distances: Tensor) -> Tensor:
    return (distances * -0.5).exp_()


def _context_gain(near: Tensor) -> Tensor:
    """Lifts weak components, which averaging has freed of noise, and gives texture a fixed part."""
    std = near.std(dim=0, correction=0)
    std = std.clamp_min(1e-4 * std.max()).clamp_min(1e-12)
    return torch.cat([(std[:-1] * std[:-1].sum()).rsqrt(), _TEXTURE_GAIN / std[-1:].clamp_min(0.1)])


def _metric(view: Tensor, targets: Tensor, shrinkage: float) -> Tensor:
    """Shrinks the directions in which classes vary within themselves, at the same total spread."""
    view, targets = view.double(), targets.double()
    residuals = view - targets @ ((targets / targets.sum(dim=0)).T @ view)
    variance, basis = torch.linalg.eigh(residuals.T @ residuals)
    metric = basis * (variance.clamp_min(0) / (variance.mean() + 1e-9) + shrinkage).rsqrt()
    before, after = (x.var(dim=0).sum() + 1e-20 for x in (view, view @ metric))
    return (metric * (before / after).sqrt()).float()


def _kernel_ridge(anchors: Tensor, targets: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """The coefficients, and the exact scores that each region gets when it is left out."""
    targets = targets - 1 / targets.shape[1]
    gram = _kernel(_distances(anchors, anchors)).fill_diagonal_(1 + _RIDGE)
    root, failed = torch.linalg.cholesky_ex(gram)  # rounding can make near-copies indefinite
    inverse = torch.linalg.inv(gram) if failed else torch.cholesky_inverse(root)
    coefficients = inverse @ targets
    errors = coefficients / inverse.diagonal()[:, None]
    numbers, sizes = regions.unique(return_counts=True)
    for number in numbers[sizes > 1]:
        inside = torch.nonzero(regions == number)[:, 0]
        errors[inside] = torch.linalg.solve(inverse[inside[:, None], inside], coefficients[inside])
    return coefficients, targets - errors


def _mix(left_out: Tensor, targets: Tensor, regions: Tensor, scattered: bool) -> Tensor:
    """The weights, none negative, that minimise the left-out cross-entropy plus their cost.

    A region's pixels are alike, so it counts by the root of their number. A region that is all of
    its class cannot be predicted from the others, and does not count. Polygons get no wide view:
    it tells where a pixel lies, which only pays when labels are scattered over what is mapped.
    """
    size = regions.bincount()[regions]
    count = ((size < targets @ targets.sum(dim=0)) / size.sqrt()).double().numpy()
    scores = left_out.double().numpy()
    right = (scores * targets.numpy()).sum(axis=2) @ count

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.einsum("v,vnk->nk", weights, scores)
        total = scipy.special.logsumexp(logits, axis=1)
        expected = np.einsum("vnk,nk->v", scores, np.exp(logits.T - total).T * count[:, None])
        value = total @ count + weights @ (_COST + _SQUARED_COST * weights / 2 - right)
        return value, expected - right + _COST + _SQUARED_COST * weights

    start = np.ones(len(scores))
    bounds = [(0, None)] * 5 + [(0, None if scattered else 0)]
    return torch.tensor(scipy.optimize.minimize(loss, start, jac=True, bounds=bounds).x).float()
