"""DBAIE from scratch with the default recipe: accuracy, and the time to fit and to predict."""

import argparse
import time

import machine
import numpy as np

from hsizoo import evaluate, fit, load_dataset, predict, split_labels

TRAIN_SIZE = {"indian_pines": 0.1, "pavia_university": 0.05, "botswana": 0.05}


def run(name: str, method: str, seed: int, epochs: int | None) -> list[float]:
    scene = load_dataset(name)
    split = split_labels(scene, TRAIN_SIZE[name], method=method, seed=seed)
    start = time.perf_counter()
    model = fit("dbaie", scene, split.train, epochs=epochs, seed=seed)
    fitted = time.perf_counter()
    prediction = predict(model, scene)
    rate = prediction.size / (time.perf_counter() - fitted)
    report = evaluate(prediction, scene, split.test, model=model, references=True)
    floors = [reference.oa for reference in report.references.values()]
    return [*100 * np.array([report.oa, report.aa, report.kappa, *floors]), fitted - start, rate]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", choices=TRAIN_SIZE)
    parser.add_argument("--split", default="random", choices=["random", "blocks"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    print(machine.describe())
    print("| Scene | Split | OA | AA | Kappa | SVM | Nearest label | Fit, s | Pixels/s |")
    print("|---|---|" + "---:|" * 7)
    for name in args.datasets:
        runs = np.array([run(name, args.split, seed, args.epochs) for seed in args.seeds])
        mean, spread = runs.mean(axis=0), runs.std(axis=0)
        cells = [f"{m:.2f} ± {s:.2f}" for m, s in zip(mean[:3], spread, strict=False)]
        cells += [
            f"{mean[3]:.1f}",
            f"{mean[4]:.1f}",
            f"{mean[5]:.0f}",
            f"{round(mean[6], -2):,.0f}",
        ]
        print(f"| {name} | {args.split} {TRAIN_SIZE[name]:.0%} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
