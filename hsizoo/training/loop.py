"""The one gradient-descent loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hsizoo.console import progress
from hsizoo.devices import has_fast_bfloat16
from hsizoo.errors import HSIZooError
from hsizoo.models.recipe import Recipe
from hsizoo.training.optimizer import create_optimizers
from hsizoo.training.replay import Replay, can_replay
from hsizoo.training.resume import Snapshots


@dataclass(frozen=True)
class Run:
    """What a user chose for one fit.

    Attributes:
        title: Shown beside the progress bar.
        recipe: The optimiser's settings.
        device: Where to compute.
        resume: The folder for snapshots, if any.
    """

    title: str
    recipe: Recipe
    device: torch.device
    resume: Path | None

    @property
    def dtype(self) -> torch.dtype:
        """The precision of products. bfloat16 has float32's range, so nothing overflows in it."""
        return torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32

    def batches(self, weights: Tensor) -> Tensor:
        """(steps, batch size) sample numbers. Epochs run into each other, so every batch is full.

        An epoch takes evenly spaced draws from the samples' cumulated weights, in a random order,
        so that each comes up as near to its expected number of times as can be.
        """
        count, weights = len(weights), weights.double()
        steps, size = self.recipe.steps(count), min(self.recipe.batch_size, count)
        bounds = (count * weights.cumsum(0) / weights.sum())[:-1]
        epochs = [
            torch.searchsorted(bounds, torch.randperm(count).double() + torch.rand(1))
            for _ in range(-(-steps * size // count))
        ]
        return torch.cat(epochs)[: steps * size].view(steps, size).to(self.device)

    def descend(
        self,
        module: nn.Module,
        loss: Callable[[Tensor], Tensor],
        batches: Tensor,
        data: Iterable[Tensor],
    ) -> None:
        """Minimise each batch's loss in turn, in place. Nothing is validated or selected.

        `data` is whatever `loss` reads. It tells this run's snapshots from those of others.
        """
        module.to(self.device)
        steps = len(batches)
        optimizers = create_optimizers(module, self.recipe, self.dtype)
        snapshots, done = None, 0
        if self.resume is not None:
            settings = f"{self.recipe} {getattr(module, 'model_args', '')}"
            snapshots = Snapshots(self.resume, module, optimizers, (*data, batches), settings)
            done = snapshots.restore(steps)
        rates: Any = [self.recipe.rate(step, steps) for step in range(steps)]
        take: Callable[..., None] = partial(self.step, loss, optimizers)
        if can_replay(module, self.device):
            take = Replay(take, self.device)
            rates = torch.tensor(rates, dtype=torch.float32, device=self.device)
        with progress(self.title, steps, done) as advance:
            for step in range(done, steps):
                take(batches[step], rates[step])
                if snapshots is not None:
                    snapshots.save_if_due(step + 1, steps)
                advance(1)
        module.cpu().eval()
        if not all(tensor.isfinite().all() for tensor in module.state_dict().values()):
            raise HSIZooError("Training diverged. Try a recipe with a lower learning rate.")

    def step(
        self,
        loss: Callable[[Tensor], Tensor],
        optimizers: list[torch.optim.Optimizer],
        batch: Tensor,
        rate: float | Tensor,
    ) -> None:
        """One update. It reads nothing back from the device, so the host never waits for it."""
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            value = loss(batch)
        value.backward()
        recording = batch.is_cuda and torch.cuda.is_current_stream_capturing()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group.update(lr=rate, capturable=recording)
            optimizer.step()
            optimizer.zero_grad()
