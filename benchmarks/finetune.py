"""Fine-tuning `dbaie_ip` against training from scratch, with 10 labels per class."""

import argparse
import logging

import numpy as np

from hsizoo import Scene, fit, load_dataset, load_scene
from hsizoo.evaluation.protocol import Protocol

STARTS = {
    "From scratch": {"model": "dbaie"},
    "Fine-tuned": {"model": "dbaie_ip"},
    "Frozen backbone": {"model": "dbaie_ip", "freeze": True},
}


def run(scene: Scene, seed: int) -> list[float]:
    """OA of each start and of the two references, all on the same random split."""
    accuracies = []
    for start in STARTS.values():

        def learn(scenes, masks, start=start):
            return fit(scene=scenes, train=masks, seed=seed, **start)

        _, report = Protocol(10, "random", seed).run(learn, [scene], "auto")
        accuracies.append(report.oa)
    return accuracies + [reference.oa for reference in report.references.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", help="data sets' names")
    parser.add_argument("--scene", nargs=2, action="append", default=[], metavar=("CUBE", "LABELS"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    args = parser.parse_args()
    logging.getLogger("hsizoo").setLevel(logging.ERROR)
    scenes = {name: load_dataset(name) for name in args.datasets}
    scenes |= {cube: load_scene(cube, labels) for cube, labels in args.scene}
    print(f"| Scene | {' | '.join(STARTS)} | SVM | Nearest label |\n|---|" + "---:|" * 5)
    for name, scene in scenes.items():
        runs = 100 * np.array([run(scene, seed) for seed in args.seeds])
        cells = (f"{column.mean():.1f} ± {column.std():.1f}" for column in runs.T)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
