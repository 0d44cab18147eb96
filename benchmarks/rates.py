"""Each model's rates in training and in `predict`."""

import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from cubes import INPUTS
from machine import call, gflops, table
from torch.utils.flop_counter import FlopCounterMode

from hsizoo import (
    HSIModel,
    Recipe,
    Scene,
    fit,
    list_models,
    load_dataset,
    load_model,
    load_scene,
    predict,
    split_labels,
)
from hsizoo.data.tiles import Tile
from hsizoo.training.loop import Run

# Samples/s and pixels/s of the authors' modules, at batch 64 with Indian Pines' shapes. DBAIE has
# none, and stands against a plain PyTorch version with a loop over windows.
ORIGINALS = {
    "dbaie": (900, 3300),
    "cnn3d": (380, 3400),
    "hybridsn": (59, 200),
    "dbda": (18, 51),
    "spectralformer": (62, 140),
    "ssftt": (1090, 4200),
    "morphformer": (31, 79),
    "gscvit": (370, 1070),
    "factoformer": (41, 290),
}
THEIR_GFLOPS = 180


def trained(
    name: str, scene: Scene, seconds: float, optimizer: str = "muon"
) -> tuple[HSIModel, float]:
    """A model, and its samples/s. Steps are skipped once those after the first took `seconds`."""
    ends, step = [], Run.step

    def timed(*arguments: object) -> None:
        if len(ends) < 2 or ends[-1] - ends[0] < seconds:
            step(*arguments)
            ends.append(time.perf_counter())

    train = split_labels(scene, 10, method="random").train
    with patch.object(Run, "step", timed):
        model = fit(name, scene, train, recipe=Recipe(optimizer, min_steps=2000), device="cpu")
    return model, 64 * (len(ends) - 1) / (ends[-1] - ends[0])


def pixel_rate(model: HSIModel, scene: Scene, seconds: float) -> float:
    """On ever larger crops, until one takes about that long or is the whole scene."""
    pixels = 24**2
    while True:
        cols = min(math.isqrt(pixels), scene.shape[1])
        crop = scene.crop(Tile(slice(0, pixels // cols), slice(0, cols)).clipped(scene.shape))
        result, cost = call(predict, model, crop, device="cpu")
        if cost.seconds > seconds / 2 or crop.shape == scene.shape:
            return result.size / cost.seconds
        pixels = int(1.5 * pixels * seconds / cost.seconds)


def models(folder: Path) -> None:
    def cell(name: str, scene: Scene) -> str:
        model, samples = trained(name, scene, 0.3)
        return f"{samples:,.0f} / {pixel_rate(model, scene, 0.7):,.0f}"

    scenes = []
    for number, cube in enumerate(INPUTS.values()):
        (own := folder / str(number)).mkdir()
        scenes.append(load_scene(cube.write(own), cube.write_labels(own / "labels.npy")))
    names = [*ORIGINALS, "vit", "cnn2d"]
    rows = ([f"`{name}`", *(cell(name, scene) for scene in scenes)] for name in names)
    table(["Samples/s / pixels/s", *INPUTS], rows)


def _share(model: HSIModel, samples: float, machine: float) -> str:
    """The rate of the network's products in training, over the machine's."""
    if any(getattr(module, "groups", 1) > 1 for module in model.modules()):
        return "-"  # torch's counter takes a grouped convolution's gradient for a dense one's
    window = model.preprocess(torch.rand(2, model.patch_size, model.patch_size, model.in_chans))
    with FlopCounterMode(display=False) as counter:
        shared = model.train().forward_shared(window.permute(0, 3, 1, 2))
        model.forward_windows(shared).sum().backward()
    return f"{samples * counter.get_total_flops() / 2e9 / machine:.0%}"


def originals(folder: Path) -> None:
    header = ["Model", "GFLOP/s", "Pixels/s", "Samples/s with AdamW", "With Muon", "Share"]
    table(header, _originals(folder))


def _originals(folder: Path) -> Iterator[list[str]]:
    """Each figure is the best of three, as is the rate of the product that it is scaled by."""
    scene = load_dataset("indian_pines")
    mirrored = Scene(np.pad(scene.read(), [(0, 145), (0, 145), (0, 0)], "symmetric"))
    for name, (samples, pixels) in ORIGINALS.items():
        rounds = []
        for _ in range(3):
            (model, muon), adamw = trained(name, scene, 1), trained(name, scene, 1, "adamw")[1]
            model = load_model(f"{name}_ip") if f"{name}_ip" in list_models() else model
            rounds.append((gflops(), pixel_rate(model, mirrored, 3), adamw, muon))
        machine, *ours = np.max(rounds, axis=0)
        cells = map(partial(_cell, machine), ours, (pixels, samples, samples))
        yield [f"`{name}`", f"{machine:.0f}", *cells, _share(model, ours[2], machine)]

    # File to file against SSFTT, with a model that needs all six views.
    model = fit("scalemix", scene, split_labels(scene, 0.1, method="random").train)
    assert model.for_prediction().view_sizes == model.view_sizes
    cube = np.pad(scene.read().astype("<i2"), [(0, 855), (0, 855), (0, 0)], "symmetric")
    cube.transpose(0, 2, 1).copy().tofile(folder / "million.img")
    entries = {"samples": 1000, "lines": 1000, "bands": 200, "data type": 2, "interleave": "bil"}
    lines = (f"{key} = {value}\n" for key, value in entries.items())
    (folder / "million.hdr").write_text("".join(["ENVI\n", *lines]))
    classify = partial(predict, model, out=folder / "map.tif", device="cpu")
    classify(scene)
    rounds = [
        (gflops(), 1e6 / call(lambda: classify(load_scene(folder / "million.hdr")))[1].seconds)
        for _ in range(3)
    ]
    machine, rate = np.max(rounds, axis=0)
    yield ["`scalemix`", f"{machine:.0f}", _cell(machine, rate, ORIGINALS["ssftt"][1]), *"---"]


def _cell(machine: float, ours: float, theirs: float) -> str:
    return f"{ours:,.0f} ({ours / (theirs * machine / THEIR_GFLOPS):.1f}x)"
