"""How a patch model learns: by gradient descent on the windows round its labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hsizoo.data.scene import Scene
from hsizoo.models import PatchModel
from hsizoo.training.loop import Run
from hsizoo.training.sample import sample_map
from hsizoo.training.windows import TrainingWindows

_PRETEXT_PIXELS = 10_000


def train_patch_model(
    model: PatchModel, scenes: Sequence[Scene], masks: Sequence[np.ndarray], run: Run
) -> dict[str, Any]:
    """Train `model` in place. Returns what its history should say of the run."""
    model.check_shared()
    recipe, summary = run.recipe, {}
    if recipe.pretraining and not model.history and (pretext := model.pretext()):
        first = replace(run, title=f"Pretraining {model.architecture}", recipe=recipe.pretraining)
        summary["pretraining_steps"] = _pretrain(model, pretext, scenes, masks, first)
        model.train()
    windows = TrainingWindows(model, scenes, masks, run.device, run.dtype)
    ids = [scene.truth.values[*at.T] for scene, at in zip(scenes, windows.centres, strict=True)]
    targets = torch.from_numpy(np.searchsorted(model.class_ids, np.concatenate(ids)))
    batches = run.batches(targets.bincount()[targets].double() ** -recipe.balance)
    targets = targets.to(run.device)

    def loss(batch: Tensor) -> Tensor:
        features = model.forward_windows(model.forward_shared(windows.augmented(batch, recipe)))
        logits = model.forward_head(features).float()
        return cross_entropy(logits, targets[batch], label_smoothing=recipe.label_smoothing)

    run.descend(model, loss, batches, (windows.pixels, windows.index, targets))
    return summary | {"steps": len(batches)}


def _pretrain(
    model: PatchModel,
    pretext: nn.Module,
    scenes: Sequence[Scene],
    masks: Sequence[np.ndarray],
    run: Run,
) -> int:
    """Learn from a sample of all pixels. Choosing the unlabelled ones would need test labels."""
    count = _PRETEXT_PIXELS // len(scenes)
    samples = [
        scene.with_data(sample_map(mask.shape, count, model.halo)) | mask
        for scene, mask in zip(scenes, masks, strict=True)
    ]
    windows = TrainingWindows(model, scenes, samples, run.device, run.dtype)
    batches = run.batches(torch.ones(len(windows.index)))
    data = (windows.pixels, windows.index)
    run.descend(pretext, lambda batch: pretext(windows.augmented(batch, run.recipe)), batches, data)
    return len(batches)
