"""Saving a run as it goes, so that it can be taken up again exactly."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from hsizoo.atomic import staged
from hsizoo.console import notice
from hsizoo.errors import reading
from hsizoo.models.checkpoint import serialised

SAVE_SECONDS = 20


class Snapshots:
    """The state of one run: weights, optimisers, random generators and the step.

    The file is named after everything that determines the run, so no other run's state is ever
    loaded or replaced.
    """

    def __init__(
        self,
        folder: Path,
        model: nn.Module,
        optimizers: list[torch.optim.Optimizer],
        inputs: Iterable[Tensor],
        settings: str,
    ) -> None:
        self.model, self.optimizers = model, optimizers
        self.device = next(model.parameters()).device
        trainable = [parameter.requires_grad for parameter in model.parameters()]
        digest = hashlib.sha256(f"{settings} {trainable} {self.device.type}".encode())
        for tensor in (*model.state_dict().values(), *inputs):
            digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
        self.path = folder / f"run-{digest.hexdigest()[:16]}.safetensors"
        self.saved_at = time.monotonic()

    def restore(self, steps: int) -> int:
        """Load the saved state if there is one. Returns the number of steps that are done."""
        if not self.path.exists():
            return 0
        with reading(self.path):
            stored = safetensors.torch.load(self.path.read_bytes())
        self.model.load_state_dict(_under("model.", stored))
        for number, optimizer in enumerate(self.optimizers):
            state: dict[int, dict[str, Tensor]] = {}
            for key, value in _under(f"optimizer{number}.", stored).items():
                parameter, name = key.split(".")
                state.setdefault(int(parameter), {})[name] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        torch.set_rng_state(stored["cpu_generator"])
        if self.device.type != "cpu":
            self._backend.set_rng_state(stored["device_generator"], self.device)
        notice(f"Resuming after step {int(stored['done']):,} of {steps:,}.")
        return int(stored["done"])

    def save_if_due(self, done: int, steps: int) -> None:
        if done < steps and time.monotonic() - self.saved_at < SAVE_SECONDS:
            return
        stored = {f"model.{key}": value for key, value in self.model.state_dict().items()}
        for number, optimizer in enumerate(self.optimizers):
            for parameter, state in optimizer.state_dict()["state"].items():
                stored |= {f"optimizer{number}.{parameter}.{k}": v for k, v in state.items()}
        stored |= {"done": torch.tensor(done), "cpu_generator": torch.get_rng_state()}
        if self.device.type != "cpu":
            stored["device_generator"] = self._backend.get_rng_state(self.device)
        with staged(self.path.parent) as scratch:
            (scratch / self.path.name).write_bytes(serialised(stored))
        self.saved_at = time.monotonic()

    @property
    def _backend(self) -> Any:
        return torch.get_device_module(self.device)


def _under(prefix: str, stored: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): v for key, v in stored.items() if key.startswith(prefix)}
