"""MATLAB and NumPy files: finding the cube or the labels among their variables."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hsizoo.errors import HSIZooError, reading

SUFFIXES = (".mat", ".npy", ".npz")


def read_cube(path: Path) -> np.ndarray:
    """The file's one 3-D array."""
    return _pick(path, 3)


def read_labels(path: Path) -> np.ndarray:
    """The file's one 2-D array."""
    return _pick(path, 2)


def _pick(path: Path, ndim: int) -> np.ndarray:
    with reading(path):
        arrays = dict(_flattened(_variables(path)))
    fitting = [name for name, array in arrays.items() if array.ndim == ndim]
    if len(fitting) != 1:
        listing = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise HSIZooError(f"{path} must hold exactly one {ndim}-D array, but it has: {listing}.")
    return arrays[fitting[0]]


def _variables(path: Path) -> Mapping[str, Any]:
    if path.suffix.lower() == ".mat":
        from pymatreader import read_mat

        return read_mat(path)
    if path.suffix.lower() == ".npy":
        return {path.stem: np.load(path, mmap_mode="r")}
    with np.load(path) as archive:
        return dict(archive)


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "buif":
            yield prefix + name, value
