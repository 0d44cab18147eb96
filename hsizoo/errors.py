"""The one exception that hsizoo raises for a mistake that its user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path


class HSIZooError(ValueError):
    """Bad input. The message is one line that names the cause and the fix."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> HSIZooError:
    """The error for a name that is not among `known`, with the likeliest intended one."""
    known = sorted(known)
    hint = "".join(f"Did you mean {close!r}? " for close in get_close_matches(str(name), known, 1))
    return HSIZooError(f"Unknown {kind} {name!r}. {hint}Choose from: {', '.join(known)}.")


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Refuse an argument that is not a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise HSIZooError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


@contextmanager
def about(name: str) -> Iterator[None]:
    """Say which of several inputs a mistake concerns."""
    try:
        yield
    except HSIZooError as error:
        if name in str(error):
            raise
        raise HSIZooError(f"{name}: {error}") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises about a file into one line that names the file."""
    if not path.exists():
        raise HSIZooError(f"There is no file {path}.")
    try:
        yield
    except (HSIZooError, ImportError):
        raise
    except Exception as error:
        while error.__cause__ is not None and isinstance(error.__cause__, Exception):
            error = error.__cause__  # rasterio's outer error only points to the inner one
        cause = " ".join(str(error).split()) or type(error).__name__
        raise HSIZooError(f"Cannot read {path}: {cause}") from error


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Say how to install what an import in the block finds missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise HSIZooError(
            f'This needs {error.name}. Add it with: pip install "hsizoo[{name}]"'
        ) from error
