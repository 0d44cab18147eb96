"""Uncompressed arrays on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class MappedArray:
    """An array in a file. It is mapped anew for each use, so that memory does not grow with it.

    Attributes:
        path: The file.
        dtype: The stored type, with its byte order.
        offset: Where the array starts.
        stored_shape: Its shape in the file, slowest axis first.
        axes: The transposition from there to `shape`.
    """

    path: Path
    dtype: np.dtype[Any]
    offset: int
    stored_shape: tuple[int, ...]
    axes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[axis] for axis in self.axes)

    @property
    def block(self) -> tuple[int, int]:
        """The rows and columns that lie together in the file."""
        return (1, self.shape[1]) if self.axes[0] < self.axes[1] else (self.shape[0], 1)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._mapped("r")[index]

    def write(self, index: Any, values: np.ndarray) -> None:
        self._mapped("r+")[index] = np.atleast_3d(values)

    def _mapped(self, mode: Literal["r", "r+"]) -> np.ndarray:
        mapped = np.memmap(self.path, self.dtype, mode, self.offset, self.stored_shape)
        return np.asarray(mapped).transpose(self.axes)
