"""Blocks by name, so that a model's slots can be filled from a config file."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn

from hsizoo.errors import HSIZooError, unknown_name

BlockType = TypeVar("BlockType", bound=type[nn.Module])

IMPORT_FIRST = "If a script registers it, import that first (hsizoo --import FILE ...)."

_blocks: dict[str, type[nn.Module]] = {}


def register_block(name: str) -> Callable[[BlockType], BlockType]:
    """Class decorator that makes a module available to a model's slots as `name`.

    The constructor receives those of the slot's sizes that it names, so it lists only what it
    needs. A class may be registered again, as happens when a notebook cell is rerun, but it
    cannot take another class's name.

    Example:
        ```python
        @register_block("swap")
        class Swap(nn.Module):
            def forward(self, spectral, spatial):
                return spatial, spectral


        model = create_model("dbaie", attention="swap")
        ```
    """

    def register(cls: BlockType) -> BlockType:
        claim_name(_blocks, name, cls)
        return cls

    return register


def claim_name(registry: dict[str, Any], name: str, cls: type) -> None:
    """Enter `cls` under `name`, unless a different class holds that name."""
    holder = registry.get(name, cls)
    if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
        raise HSIZooError(
            f"The name {name!r} is taken by {holder.__module__}.{holder.__qualname__}. "
            "Choose another."
        )
    registry[name] = cls


def list_blocks() -> list[str]:
    """The names of all registered blocks, sorted."""
    return sorted(_blocks)


def registered_blocks() -> dict[str, type[nn.Module]]:
    """The classes by name."""
    return dict(_blocks)


def create_block(name: str, **sizes: Any) -> nn.Module:
    """Build the block `name` with those of `sizes` that its constructor takes."""
    if name not in _blocks:
        raise HSIZooError(f"{unknown_name('block', name, _blocks)} {IMPORT_FIRST}")
    cls = _blocks[name]
    if cls.__init__ is nn.Module.__init__:
        return cls()
    wanted = inspect.signature(cls).parameters
    if any(argument.kind is argument.VAR_KEYWORD for argument in wanted.values()):
        return cls(**sizes)
    return cls(**{key: value for key, value in sizes.items() if key in wanted})
