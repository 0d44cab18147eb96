"""`fit` and `predict` against a plain DataLoader loop over windows, on the same GPU."""

import argparse
import logging
import os
import time
from collections.abc import Callable

import numpy as np
import torch
from machine import table
from torch.utils.data import DataLoader, Dataset, RandomSampler

from hsizoo import PatchModel, Recipe, Scene, fit, load_dataset, predict, split_labels
from hsizoo.training.replay import SWITCH

MODELS = "dbaie ssftt cnn3d hybridsn dbda spectralformer morphformer gscvit factoformer".split()


class Windows(Dataset):
    """As research scripts do it: each window is cut on the host when it is asked for."""

    def __init__(self, model: PatchModel, scene: Scene, mask: np.ndarray) -> None:
        cube = np.pad(scene.read(), [(model.halo,) * 2] * 2 + [(0, 0)], "reflect")
        self.cube, self.side = torch.from_numpy(cube).permute(2, 0, 1), model.patch_size
        self.points, self.targets = np.argwhere(mask), scene.labels[mask].astype(int) - 1

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        row, col = self.points[number]
        return self.cube[:, row : row + self.side, col : col + self.side], self.targets[number]


def plain_fit(model: PatchModel, windows: Windows, steps: int, device: str) -> None:
    model = model.rebuilt().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for x, y in DataLoader(windows, 64, sampler=RandomSampler(windows, num_samples=64 * steps)):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x.to(device)), y.to(device)).backward()
        optimizer.step()
    model.cpu()


@torch.no_grad()
def plain_predict(model: PatchModel, windows: Windows, device: str) -> None:
    model.to(device)
    torch.cat([model(x.to(device)).argmax(dim=1).cpu() for x, _ in DataLoader(windows, 256)])
    model.cpu()


def rate(count: int, function: Callable[[], object]) -> float:
    """Each function ends with its result on the host, so nothing is still running."""
    start = time.perf_counter()
    function()
    return count / (time.perf_counter() - start)


def compare(name: str, steps: int, device: str) -> list[str]:
    scene = load_dataset("indian_pines")
    train = split_labels(scene, 0.1, method="random").train

    def ours(steps: int, graphs: str) -> PatchModel:
        os.environ[SWITCH], recipe = graphs, Recipe(min_steps=steps, max_steps=steps)
        return fit(name, scene, train, recipe=recipe, device=device)

    model = ours(5, "1")  # this and the next four lines warm up
    few, every = Windows(model, scene, train), Windows(model, scene, np.ones_like(train))
    plain_fit(model, few, 5, device)
    plain_predict(model, few, device)
    predict(model, scene, device=device)
    fits = [
        rate(64 * steps, lambda: plain_fit(model, few, steps, device)),
        rate(64 * steps, lambda: ours(steps, "0")),
        rate(64 * steps, lambda: ours(steps, "1")),
    ]
    maps = [
        rate(train.size, lambda: plain_predict(model, every, device)),
        rate(train.size, lambda: predict(model, scene, device=device)),
    ]
    cells = [f"`{name}`"]
    for rates in (fits, maps):
        cells += [*(f"{value:,.0f}" for value in rates), f"{rates[-1] / rates[0]:.1f}"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--steps", type=int, default=640, help="set-up is timed with them")
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        return print("Skipped: there is no CUDA device.")
    logging.getLogger("hsizoo").setLevel(logging.ERROR)
    print(torch.cuda.get_device_name() if args.device == "cuda" else args.device)
    header = ["Model", "Plain, samples/s", "`fit` without graphs", "`fit`", "Times"]
    header += ["Plain, pixels/s", "`predict`", "Times"]
    return table(header, (compare(name, args.steps, args.device) for name in args.models))


if __name__ == "__main__":
    main()
