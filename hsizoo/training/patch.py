"""How a patch model learns: by gradient descent on the windows round its labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from hsizoo.data.scene import Scene
from hsizoo.models import PatchModel
from hsizoo.training.loop import Run
from hsizoo.training.windows import TrainingWindows


def train_patch_model(
    model: PatchModel, scenes: Sequence[Scene], masks: Sequence[np.ndarray], run: Run
) -> dict[str, Any]:
    """Train `model` in place. Returns what its history should say of the run."""
    windows, recipe = TrainingWindows(model, scenes, masks, run.device, run.dtype), run.recipe
    targets = windows.targets.cpu()
    batches = run.batches(targets.bincount()[targets].double() ** -recipe.balance)

    def loss(batch: Tensor) -> Tensor:
        index = windows.augmented(batch, recipe.edge_mix)
        logits = model.forward_head(model.forward_indexed(windows.pixels, index)).float()
        return cross_entropy(logits, windows.targets[batch], label_smoothing=recipe.label_smoothing)

    run.descend(model, loss, batches, (windows.pixels, windows.index, windows.targets))
    return {"steps": len(batches)}
