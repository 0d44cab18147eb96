"""Fitting ScaleMix's head, which learns the labels and the teacher's view of all other pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from hsizoo.data.scene import Scene
from hsizoo.models import ScaleMix
from hsizoo.models.scalemix import VIEWS, MixHead
from hsizoo.training.loop import Run
from hsizoo.training.scalemix.pixels import Pixels, gather
from hsizoo.training.scalemix.prior import corrected_logits
from hsizoo.training.scalemix.prototypes import fit_prototypes
from hsizoo.training.scalemix.teacher import Teacher

_SHARPNESS = 10  # the logit that a score of 1 gets in the targets
_LABEL_WEIGHT = 5  # a label is drawn this many times as often as a pixel without one


def train_scalemix(
    model: ScaleMix, scenes: Sequence[Scene], masks: Sequence[np.ndarray], run: Run
) -> dict[str, Any]:
    """Fit `model`'s head in place. Returns what its history should say of the run."""
    pixels = gather(model.to(run.device), scenes, masks)
    head = model.cpu().head = model.new_head(model.num_classes)
    teacher = Teacher(pixels, model.view_sizes)
    sharpening = _SHARPNESS / float(teacher.weights.sum())
    guesses = (corrected_logits(teacher, pixels.sample, model.prior) * sharpening).softmax(dim=1)
    steps = _distil(head, pixels, guesses, teacher.metric, run)
    with torch.no_grad():  # back to the teacher's scale, at which probabilities are calibrated
        head.classifier.weight.div_(sharpening)
        head.classifier.bias.div_(sharpening)
    fit_prototypes(head, pixels, teacher.metric)
    model.eval()
    shares = (round(share, 3) for share in teacher.shares.tolist())
    views = dict(zip(VIEWS, shares, strict=True))
    return {"steps": steps, "views": views, "pretraining_withheld": model.pretraining_withheld}


def _distil(head: MixHead, pixels: Pixels, guesses: Tensor, metric: Tensor, run: Run) -> int:
    """Train on whitened views, then fold the whitening into the first layer."""
    views, labels = torch.cat([pixels.sample, pixels.labelled]), pixels.targets
    mean = views.mean(dim=0)
    whitening = metric @ _whitening((views[:: len(views) // 2**15 + 1] - mean) @ metric)
    inputs = (views.sub_(mean) @ whitening).to(run.device)
    # Row c is the target of class c's labels. The sample's targets follow.
    certain = (_SHARPNESS * one_hot(torch.arange(guesses.shape[1])).float()).softmax(dim=1)
    targets = torch.cat([certain, guesses]).to(run.device)
    rows = torch.cat([torch.arange(len(certain), len(targets)), labels]).to(run.device)
    weights = labels.bincount()[labels].float() ** -run.recipe.balance
    batches = run.batches(
        torch.cat([torch.ones(len(guesses)), _LABEL_WEIGHT * weights / weights.mean()])
    )

    def loss(batch: Tensor) -> Tensor:
        logits, smoothing = head(inputs[batch]).float(), run.recipe.label_smoothing
        return cross_entropy(logits, targets[rows[batch]], label_smoothing=smoothing)

    run.descend(head, loss, batches, (inputs, targets, rows))
    with torch.no_grad():
        head.first.weight.copy_(head.first.weight @ whitening.T)
        head.first.bias.sub_(head.first.weight @ mean)
    return len(batches)


def _whitening(centred: Tensor) -> Tensor:
    """Directions with under a hundredth of the largest variance stay faint."""
    variance, basis = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    return (basis * (variance + 0.01 * variance.max() + 1e-12).rsqrt()).float()
