"""The optimisers. By default, Muon for a network's hidden matrices and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from hsizoo.models.recipe import Recipe

_MOMENTUM = 0.9
_MIN_SIDE = 10  # thinner matrices, such as depthwise kernels, gain nothing from Muon
_NOT_HIDDEN = ("head.", "classifier.", "embed.position", "pos_embed")


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal (Jordan et al., 2024), scaled to AdamW's size.

    Torch's and timm's versions always iterate in bfloat16, which most CPUs emulate slowly, and
    take one matrix at a time. This one is told its precision, and batches matrices of one shape.
    """

    def __init__(self, matrices: list[Tensor], recipe: Recipe, dtype: torch.dtype) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.flatten(1).shape].append(matrix)
        defaults = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay}
        super().__init__([{"params": group} for group in by_shape.values()], defaults)
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if not (matrices := [matrix for matrix in group["params"] if matrix.grad is not None]):
                continue
            ahead = torch.stack([self._nesterov(matrix).flatten(1) for matrix in matrices])
            size = 0.2 * max(ahead.shape[1:]) ** 0.5 * group["lr"]  # the rate may be a tensor
            updates = _orthogonal(ahead, self.dtype).float() * size
            decay = 1 - group["lr"] * group["weight_decay"]
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(decay).sub_(update.reshape(matrix.shape))

    def _nesterov(self, matrix: Any) -> Tensor:
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)


def _orthogonal(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps, which take the singular values of (n, rows, columns) close to 1."""
    if x.shape[1] > x.shape[2]:
        return _orthogonal(x.mT, dtype).mT
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def create_optimizers(
    model: nn.Module, recipe: Recipe, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Optimisers that share the model's trainable parameters between them."""
    if recipe.optimizer != "muon":
        kind = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        settings = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay, "fused": True}
        return [kind[recipe.optimizer](trained, **settings)]
    hidden: list[Tensor] = []
    decayed: list[Tensor] = []
    plain: list[Tensor] = []
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad:
            continue
        if parameter.ndim < 2:
            plain.append(parameter)
        elif min(parameter.flatten(1).shape) < _MIN_SIDE or any(s in name for s in _NOT_HIDDEN):
            decayed.append(parameter)
        else:
            hidden.append(parameter)
    groups: list[dict[str, Any]] = [
        {"params": decayed, "weight_decay": recipe.weight_decay},
        {"params": plain, "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, recipe.learning_rate, betas=(0.9, 0.99), fused=True)
    return [adamw, Muon(hidden, recipe, dtype)] if hidden else [adamw]
