"""The pretrained part: a correction of the teacher's logits that a few labels cannot give.

It weighs cues that mean the same for any bands and classes, such as how widely a class's labels
are spread. Each cue has one weight for the near view's share of the mix and one for the share of
the wider views, so a scene that rewards no context is left as it is.
"""

import torch
from torch import Tensor

from hsizoo.training.scalemix.teacher import Teacher

_FEW_LABELS = 20  # per class; with more, the correction fades
_CHUNK = 512


class Cues:
    """Evidence for each class of a pixel, from one teacher's labels."""

    def __init__(self, teacher: Teacher) -> None:
        self.teacher, self.metric, targets = teacher, teacher.metric, teacher.targets
        self.class_mean = targets / targets.sum(dim=0)
        anchors = torch.cat(list(map(torch.mul, teacher.anchors, teacher.shares.sqrt())), dim=1)
        self.centres = self.class_mean.T @ anchors
        residuals = anchors - targets @ self.centres
        shared = residuals.T @ residuals / len(residuals)
        sphere = (1e-3 * shared.trace() + 1e-5) * torch.eye(len(shared))
        own = torch.stack([(residuals.T * weight) @ residuals for weight in self.class_mean.T])
        self.roots = torch.linalg.cholesky(0.7 * own + 0.3 * shared + sphere)
        self.of_classes = [
            (residuals.norm(dim=1) @ self.class_mean + 1e-3).log(),  # spread
            self.roots.diagonal(dim1=1, dim2=2).log().sum(dim=1) / 10,  # volume
            3 * (teacher.logits(teacher.left_out).softmax(dim=1) * self.class_mean).sum(dim=0),
        ]
        fade = min(1, _FEW_LABELS * targets.shape[1] / len(targets))
        context = torch.stack([teacher.shares[2], teacher.shares[3:].sum()])
        self.gates = fade * context * context.sum()

    def __call__(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """The teacher's (n, classes) logits, and the (n, classes, 24) terms that a prior weighs."""
        teacher = self.teacher
        distances = teacher.distances(views)
        scores = teacher.scores(distances)
        logits = teacher.logits(scores)
        mean_distance = torch.tensordot(teacher.shares, distances, dims=1) @ self.class_mean
        offsets = (views @ self.metric - self.centres[:, None]).mT
        whitened = torch.linalg.solve_triangular(self.roots, offsets, upper=False)
        cues = [
            logits / 4,
            *(3 * scores),
            (mean_distance + 1e-3).log(),
            (whitened.square().sum(dim=1).T + 3).log(),  # Mahalanobis
            *self.of_classes,
        ]
        stacked = torch.stack([cue.expand_as(logits) for cue in cues], dim=-1)
        centred = stacked - stacked.mean(dim=1, keepdim=True)
        return logits, (centred[..., None] * self.gates).flatten(2)


def corrected_logits(teacher: Teacher, views: Tensor, prior: Tensor) -> Tensor:
    """The teacher's (n, classes) logits, with the correction of `prior` unless that is all zero."""
    chunks = views.split(_CHUNK)
    if not prior.any():
        return torch.cat([teacher.logits(teacher.scores(teacher.distances(c))) for c in chunks])
    return torch.cat([logits + terms @ prior for logits, terms in map(Cues(teacher), chunks)])
