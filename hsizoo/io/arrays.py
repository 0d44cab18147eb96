"""MATLAB and NumPy files: finding cube, labels and wavelengths among their variables."""

import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hsizoo.data.source import Source, axis_notes, axis_order
from hsizoo.data.wavelengths import NAMES, nanometres
from hsizoo.errors import HSIZooError, reading, unknown_name
from hsizoo.io.mapped import MappedArray

SUFFIXES = (".mat", ".npy", ".npz")
MAX_LOADED_BYTES = 16 * 2**30


class ArrayFile:
    """The numeric arrays of one file, by name. Those inside a struct are named `struct.field`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        load = {".mat": _load_mat, ".npy": _load_npy, ".npz": _load_npz}[path.suffix.lower()]
        with reading(path):
            self.arrays = dict(_flattened(load(path)))

    @property
    def label_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the arrays that could be label maps."""
        return [array.shape for array in self.arrays.values() if array.ndim == 2]

    def cube(
        self,
        name: str | None,
        band_axis: int | None,
        label_shapes: list[tuple[int, ...]],
        band_counts: list[int],
    ) -> Source:
        """The array `name`, or else the only one with three axes."""
        fitting = [key for key, array in self.arrays.items() if array.ndim == 3]
        name = self._pick(name, fitting, "cube with three axes", "--variable")
        array = self.arrays[name]
        lists = [value for key, value in self.arrays.items() if _last(key) in NAMES][:1]
        band_counts = band_counts or [value.size for value in lists]
        order = axis_order(array.shape, band_axis, label_shapes, band_counts)
        notes = [f"The cube is the variable {name}."] if len(self.arrays) > 1 else []
        notes += axis_notes(array.shape, order) if band_axis is None else []
        wavelengths = nanometres(lists[0], "", notes) if lists else None
        pixels: Any = array.transpose(order)
        if isinstance(array, np.memmap):
            stored = array if array.flags.c_contiguous else array.T
            axes = order if stored is array else tuple(array.ndim - 1 - axis for axis in order)
            pixels = MappedArray(
                self.path.absolute(), array.dtype, array.offset, stored.shape, axes
            )
        block = getattr(pixels, "block", (1, 1))
        kind = self.path.suffix.lower()
        return Source(pixels, kind, (self.path,), block=block, wavelengths=wavelengths, notes=notes)

    def label_names(self, shape: tuple[int, ...]) -> list[str]:
        """The arrays of whole numbers that have a cube's rows and columns."""
        return [
            key
            for key, array in self.arrays.items()
            if array.shape == shape[:2] and np.array_equal(array, np.floor(array * 1.0), True)
        ]

    def labels(self, name: str | None, shape: tuple[int, ...]) -> Source:
        """The array `name`, or else the only one that can be the labels of a cube of `shape`."""
        maps = [
            key for key, array in self.arrays.items() if array.ndim > 1 and array.shape[2:] <= (1,)
        ]
        name = self._pick(name, self.label_names(shape) or maps, "label map", "--label-field")
        notes = [f"The labels are the variable {name}."] * (len(self.arrays) > 1)
        return Source(np.atleast_3d(self.arrays[name]), files=(self.path,), notes=notes)

    def _pick(self, name: str | None, fitting: list[str], what: str, option: str) -> str:
        if name is not None:
            if name not in self.arrays:
                raise unknown_name(f"variable of {self.path}", name, self.arrays)
            return name
        if len(fitting) == 1:
            return fitting[0]
        listing = ", ".join(f"{key} {self.arrays[key].shape}" for key in fitting or self.arrays)
        if fitting:
            raise HSIZooError(
                f"{self.path} has more than one {what}: {listing}. Pick one with {option}."
            )
        raise HSIZooError(f"{self.path} has no {what}. Its arrays are: {listing or 'none'}.")


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _load_npy(path: Path) -> Mapping[str, Any]:
    return {"array": np.lib.format.open_memmap(path, "r")}


def _load_npz(path: Path) -> Mapping[str, Any]:
    with zipfile.ZipFile(path) as archive:
        _check_loadable(path, sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def _load_mat(path: Path) -> Mapping[str, Any]:
    from pymatreader import read_mat

    shapes = _declared_shapes(path)
    _check_loadable(path, max(path.stat().st_size, 8 * sum(map(math.prod, shapes.values()))))
    variables = read_mat(path)
    for name, value in variables.items():  # pymatreader drops axes of length 1
        if isinstance(value, np.ndarray) and value.size == math.prod(shapes.get(name, (-1,))):
            variables[name] = value.reshape(shapes[name])
    return variables


def _declared_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shapes of a .mat file's top-level arrays, read without loading them."""
    import h5py
    from scipy.io import whosmat

    if not h5py.is_hdf5(path):
        return {name: shape for name, shape, _ in whosmat(path)}
    with h5py.File(path) as file:
        return {name: item.shape[::-1] for name, item in file.items() if hasattr(item, "shape")}


def _check_loadable(path: Path, size: int) -> None:
    if size > MAX_LOADED_BYTES:
        raise HSIZooError(
            f"{path} could take {size / 2**30:,.0f} GiB, and the limit for a {path.suffix} file, "
            f"which is loaded whole, is {MAX_LOADED_BYTES // 2**30} GiB. Save it as ENVI or .npy."
        )


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "buif":
            yield prefix + name, value
