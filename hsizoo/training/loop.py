"""The one gradient-descent loop."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hsizoo.console import progress
from hsizoo.data.scene import Scene
from hsizoo.devices import has_fast_bfloat16
from hsizoo.errors import HSIZooError
from hsizoo.models.patch import PatchModel
from hsizoo.models.recipe import Recipe
from hsizoo.training.optimizer import create_optimizers
from hsizoo.training.resume import Snapshots
from hsizoo.training.windows import TrainingWindows


def train_patch_model(
    model: PatchModel,
    scenes: Sequence[Scene],
    masks: Sequence[np.ndarray],
    recipe: Recipe,
    steps: int,
    device: torch.device,
    resume: Path | None,
) -> None:
    """Train `model` in place for a fixed number of steps. Nothing is validated or selected."""
    # bfloat16 has float32's range, so cubic terms such as SSDIE's cannot overflow in it.
    half = has_fast_bfloat16(device)
    dtype = torch.bfloat16 if half else torch.float32
    windows = TrainingWindows(model, scenes, masks, device, dtype)
    batches = _batches(windows.targets.cpu(), recipe, steps).to(device)
    model.to(device)
    optimizers = create_optimizers(model, recipe, dtype)
    snapshots, done = None, 0
    if resume is not None:
        inputs = (windows.pixels, windows.index, windows.targets, batches)
        snapshots = Snapshots(resume, model, optimizers, inputs, f"{recipe} {model.model_args}")
        done = snapshots.restore(steps)
    with progress(f"Training {model.architecture}", steps, done) as advance:
        for step, batch in enumerate(batches[done:], start=done):
            index = windows.augmented(batch, recipe.edge_mix)
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                logits = model.forward_indexed(windows.pixels, index).float()
            targets = windows.targets[batch]
            cross_entropy(logits, targets, label_smoothing=recipe.label_smoothing).backward()
            for optimizer in optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = recipe.rate(step, steps)
                optimizer.step()
                optimizer.zero_grad()
            if snapshots is not None:
                snapshots.save_if_due(step + 1, steps)
            advance(1)
    model.cpu().eval()
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise HSIZooError("Training diverged. Try a recipe with a lower learning rate.")


def _batches(targets: Tensor, recipe: Recipe, steps: int) -> Tensor:
    """(steps, batch size) window numbers. Epochs run into each other, so every batch is full.

    An epoch takes evenly spaced draws from the windows' cumulated weights, in a random order, so
    that each window comes up as near to its expected number of times as can be.
    """
    count, size = len(targets), min(recipe.batch_size, len(targets))
    weights = targets.bincount()[targets].double() ** -recipe.balance
    bounds = (count * weights.cumsum(0) / weights.sum())[:-1]
    epochs = [
        torch.searchsorted(bounds, torch.randperm(count).double() + torch.rand(1))
        for _ in range(-(-steps * size // count))
    ]
    return torch.cat(epochs)[: steps * size].view(steps, size)
