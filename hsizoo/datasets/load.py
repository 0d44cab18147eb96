"""`load_dataset`: a public scene by name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hsizoo.data.scene import Scene
from hsizoo.datasets.catalogue import catalogue
from hsizoo.datasets.download import fetch
from hsizoo.errors import unknown_name
from hsizoo.io.load import load_scene


def load_dataset(name: str) -> Scene:
    """Load a public scene with its labels, class names and, where known, wavelengths.

    Indian Pines ships with the package. The others are taken from the folder `HSIZOO_DATA` if
    they are there, and otherwise downloaded once into a cache.

    Args:
        name: `"indian_pines"`, `"pavia_university"`, `"botswana"`, `"salinas"` or `"salinas_a"`.
    """
    if name not in catalogue():
        raise unknown_name("data set", name, catalogue())
    entry = catalogue()[name]
    files = [fetch(file) for file in entry.files] or [Path(__file__).with_name(f"{name}.npz")]
    plain = load_scene(files[0], files[-1])
    names = {int(id_): text for id_, text in entry.classes.items()}
    cube = np.ascontiguousarray(plain.source.pixels)
    source = replace(plain.source, pixels=cube, files=tuple(files), notes=[])
    scene = Scene(source, plain.labels, wavelengths=entry.wavelengths, class_names=names)
    scene.dataset = name
    return scene
