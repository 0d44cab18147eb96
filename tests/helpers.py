import re
from pathlib import Path

import numpy as np
import torch

from hsizoo import Recipe, Scene
from hsizoo.models.registry import registered_models

ROOT = Path(__file__).parents[1]
QUICK = Recipe(pace=6, batch_size=32)
ONE_STEP = Recipe(max_steps=1)
IDS = (1, 4, 300)
NAMES = {1: "Wheat", 4: "Water", 300: "Woods"}


def make_arrays(rows=30, cols=42, bands=12, seed=0, ids=IDS):
    """Three upright fields with their own spectra, in counts, and an unlabelled top row."""
    rng = np.random.default_rng(seed)
    field = np.broadcast_to(np.arange(cols) * len(ids) // cols, (rows, cols))
    spectra = np.random.default_rng(99).uniform(1000, 4000, (len(ids), bands))
    cube = (spectra[field] + rng.normal(0, 150, (rows, cols, bands))).round().astype(np.int16)
    labels = np.take(ids, field)
    labels[0] = 0
    return cube, labels


def make_scene(**options):
    cube, labels = make_arrays(**options)
    wavelengths = 400 + 10 * np.arange(cube.shape[2])
    return Scene(cube, labels, wavelengths=wavelengths, class_names=NAMES)


def same_weights(one, other):
    a, b = one.state_dict(), other.state_dict()
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


def architectures():
    """Ours, without those that tests register."""
    return sorted(n for n, cls in registered_models().items() if cls.__module__[:7] == "hsizoo.")


def examples(page, heading=""):
    """Yield ("python", block) and ("sh", line) for a page, or its sections with such a heading."""
    for section in page.read_text("utf-8").split("\n## "):
        if heading in section.partition("\n")[0]:
            for language, block in re.findall(r"(?s)```(sh|python)\n(.*?)```", section):
                for example in block.splitlines() if language == "sh" else [block]:
                    yield language, example
