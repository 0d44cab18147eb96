"""`load_scene`: a scene from a user's files."""

from os import PathLike
from pathlib import Path

from hsizoo.data.labels import LabelMap
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError
from hsizoo.io import arrays


def load_scene(image: str | PathLike[str], labels: str | PathLike[str] | None = None) -> Scene:
    """Load a (rows, columns, bands) cube, and any labels, from .mat, .npy or .npz files."""
    truth = None if labels is None else load_labels(labels)
    scene = Scene(arrays.read_cube(_supported(image)), truth)
    scene.files = tuple(Path(path) for path in (image, labels) if path is not None)
    return scene


def load_labels(path: str | PathLike[str]) -> LabelMap:
    """Load a (rows, columns) map of class ids."""
    return LabelMap(arrays.read_labels(_supported(path)))


def _supported(name: str | PathLike[str]) -> Path:
    path = Path(name)
    if path.suffix.lower() not in arrays.SUFFIXES:
        raise HSIZooError(f"Cannot read {path}. The formats are {', '.join(arrays.SUFFIXES)}.")
    return path
