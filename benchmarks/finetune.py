"""Fine-tuning `dbaie_ip` against training from scratch, with 10 labels per class."""

import argparse
import logging
from functools import partial

import numpy as np

from hsizoo import Scene, fit, load_dataset, load_scene
from hsizoo.evaluation.protocol import Protocol

STARTS = {"From scratch": "dbaie", "Fine-tuned": "dbaie_ip"}


def run(scene: Scene, seed: int) -> list[float]:
    """OA of each start and of the two references, all on the same random split."""
    protocol = Protocol(10, "random", seed)
    reports = [
        protocol.run(partial(fit, start, seed=seed), [scene], "auto")[1]
        for start in STARTS.values()
    ]
    return [report.oa for report in (*reports, *reports[0].references.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", help="data sets' names")
    parser.add_argument("--scene", nargs=2, action="append", default=[], metavar=("CUBE", "LABELS"))
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(10)))
    args = parser.parse_args()
    logging.getLogger("hsizoo").setLevel(logging.ERROR)
    scenes = {name: load_dataset(name) for name in args.datasets}
    scenes |= {cube: load_scene(cube, labels) for cube, labels in args.scene}
    print(f"| Scene | {' | '.join(STARTS)} | SVM | Nearest label |\n|---|" + "---:|" * 4)
    for name, scene in scenes.items():
        runs = 100 * np.array([run(scene, seed) for seed in args.seeds])
        cells = (f"{column.mean():.1f} ± {column.std():.1f}" for column in runs.T)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
