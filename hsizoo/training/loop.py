"""The one gradient-descent loop."""

from collections.abc import Sequence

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
from hsizoo.training.windows import TrainingWindows

_WARM_UP = 0.1


def train_patch_model(
    model: PatchModel,
    scenes: Sequence[Scene],
    masks: Sequence[np.ndarray],
    recipe: Recipe,
    steps: int,
    device: torch.device,
) -> None:
    """Train `model` in place for a fixed number of steps. Nothing is validated or selected."""
    # bfloat16 has float32's range, so cubic terms such as SSDIE's cannot overflow in it.
    half = has_fast_bfloat16(device)
    windows = TrainingWindows(
        model, scenes, masks, device, torch.bfloat16 if half else torch.float32
    )
    batches = _batches(len(windows), min(recipe.batch_size, len(windows)), steps).to(device)
    model.to(device).train()
    optimizer = _optimizer(model, recipe)
    with progress(f"Training {model.architecture}", steps) as advance:
        for step, batch in enumerate(batches):
            share = min((step + 1) / _WARM_UP, (steps - step) / (1 - _WARM_UP), steps) / steps
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * share
            index = windows.augmented(batch, recipe.edge_mix)
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                logits = model.forward_indexed(windows.pixels, index)
            targets = windows.targets[batch]
            cross_entropy(
                logits.float(), targets, label_smoothing=recipe.label_smoothing
            ).backward()
            optimizer.step()
            optimizer.zero_grad()
            advance(1)
    model.cpu().eval()
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise HSIZooError("Training diverged. Try a recipe with a lower learning rate.")


def _batches(count: int, batch_size: int, steps: int) -> Tensor:
    """(steps, batch_size) window numbers. Epochs run into each other, so every batch is full."""
    epochs = [torch.randperm(count) for _ in range(-(-steps * batch_size // count))]
    return torch.cat(epochs)[: steps * batch_size].view(steps, batch_size)


def _optimizer(model: PatchModel, recipe: Recipe) -> torch.optim.Optimizer:
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trainable if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in trainable if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, recipe.learning_rate, betas=(0.9, 0.99), fused=True)
