"""CUDA graphs. A small model's step is hundreds of tiny kernels, whose launches cost the most."""

import os
from collections.abc import Callable

import torch
from torch import Tensor, nn

from hsizoo.devices import is_known_code
from hsizoo.errors import HSIZooError

SWITCH = "HSIZOO_CUDA_GRAPHS"

_WARM_UP = 3  # ordinary steps, in which the optimisers and cuDNN set themselves up


def can_replay(module: nn.Module, device: torch.device) -> bool:
    """A graph repeats kernels and skips Python, so a user's own layers or hooks rule it out."""
    return device.type == "cuda" and is_known_code(module) and os.environ.get(SWITCH) != "0"


class Replay:
    """Calls `step` with tensors of fixed shapes: directly at first, then as a recorded graph."""

    def __init__(self, step: Callable[..., None], device: torch.device) -> None:
        self.step, self.device, self.calls = step, device, 0
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> None:
        with torch.cuda.device(self.device):
            if self.calls < _WARM_UP:
                self._warm_up(inputs)
            else:
                if self.calls == _WARM_UP:
                    self._record(inputs)
                for recorded, value in zip(self.inputs, inputs, strict=True):
                    recorded.copy_(value)
                self.graph.replay()
        self.calls += 1

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.step(*inputs)
        torch.cuda.current_stream().wait_stream(self.stream)

    def _record(self, inputs: tuple[Tensor, ...]) -> None:
        """Recording computes nothing."""
        self.inputs: list[Tensor] = [value.clone() for value in inputs]
        try:
            graph = torch.cuda.graph(self.graph, None, self.stream, "thread_local")
            with torch.cuda.stream(torch.cuda.current_stream()), graph:  # restores it on failure
                self.step(*self.inputs)
        except RuntimeError as error:
            cause = str(error.__context__ or error).partition("\n")[0]
            raise HSIZooError(
                f"The step cannot be recorded as a CUDA graph ({cause}). Set {SWITCH}=0."
            ) from error
