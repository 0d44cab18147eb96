"""A bound on what a constructor may allocate, for configs that come from strangers."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from hsizoo.errors import HSIZooError

_FACTORIES = {
    getattr(torch, name) for name in "arange empty eye full linspace ones rand randn zeros".split()
}
_PRODUCTS = {torch.Tensor.matmul, functional.conv2d, functional.linear}  # as in DBAIE's trial run
_SPARE_BYTES, _FACTOR = 2**28, 4  # a constructor also makes tensors that are not saved
_LEAST_BYTES = 2**16  # charged for any tensor, which bounds the number of layers too


class Budget(TorchFunctionMode):
    """Inside it, a new tensor is refused once all of them far outweigh a checkpoint's weights."""

    def __init__(self, weights_bytes: int, origin: object) -> None:
        super().__init__()
        self.left, self.origin = _FACTOR * weights_bytes + _SPARE_BYTES, origin

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _FACTORIES or func in _PRODUCTS:
            named = {key: _on_meta(value) for key, value in kwargs.items()}
            named |= {"device": "meta"} if func in _FACTORIES else {}
            self.left -= max(func(*map(_on_meta, args), **named).nbytes, _LEAST_BYTES)
            if self.left < 0:
                raise HSIZooError(
                    f"The config of {self.origin} describes a model far larger than its weights, "
                    "so it is damaged."
                )
        return func(*args, **kwargs)


def _on_meta(value: Any) -> Any:
    return value.to("meta") if isinstance(value, torch.Tensor) else value
