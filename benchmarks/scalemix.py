"""ScaleMix's published figures: accuracy by protocol, transfer, unknown classes, and scale."""

import argparse
import logging
import time
from collections.abc import Iterator
from pathlib import Path

import machine
import numpy as np
import scipy.io
from sklearn.metrics import roc_auc_score

from hsizoo import (
    HSIModel,
    Scene,
    Split,
    evaluate,
    fit,
    load_dataset,
    load_scene,
    predict,
    pretrain,
    split_labels,
)
from hsizoo.inference.classifier import classify_pixels

PRETRAINING = ("indian_pines", "pavia_university", "salinas_a")
PROTOCOLS = [
    ("indian_pines", 0.1),
    ("pavia_university", 0.05),
    ("indian_pines", 5),
    ("pavia_university", 10),
    ("jasper_ridge", 10),
    ("samson", 10),
    ("indian_pines", "fixed"),
    ("indian_pines", "disjoint"),
    ("pavia_university", "fixed"),
]


def open_scene(name: str, args: argparse.Namespace) -> Scene:
    if name in PRETRAINING:
        return load_dataset(name)
    return load_scene(args.scenes / f"{name}.mat", args.scenes / f"{name}.mat")


def trials(name: str, size: float | str, args: argparse.Namespace) -> Iterator[tuple]:
    """Each seed with its scene and split. A given split brings its own labels."""
    scene = open_scene(name, args)
    for seed in args.seeds:
        if isinstance(size, str):
            maps = scipy.io.loadmat(args.splits / f"{name}_{size}.mat")
            labelled = Scene(scene.read(), np.maximum(maps["train"], maps["test"]))
            yield seed, labelled, Split(maps["train"] > 0, maps["test"] > 0)
        else:
            yield seed, scene, split_labels(scene, size, method="random", seed=seed)


def spread(values: np.ndarray, digits: int = 2) -> str:
    return f"{values.mean():.{digits}f} ± {values.std():.{digits}f}"


def accuracy(args: argparse.Namespace) -> None:
    print("| Scene | Training pixels | OA | AA | SVM | Nearest label | Fit, s | Pixels/s |")
    for name, size in PROTOCOLS:
        if isinstance(size, str) and args.splits is None:
            continue
        runs = []
        for seed, scene, split in trials(name, size, args):
            start = time.perf_counter()
            model = fit("scalemix", scene, split.train, seed=seed)
            fitted = time.perf_counter()
            prediction = predict(model, scene)
            rate = prediction.size / (time.perf_counter() - fitted)
            report = evaluate(prediction, scene, split.test, model=model, references=True)
            scores = [report.oa, report.aa, *(floor.oa for floor in report.references.values())]
            runs.append([*np.multiply(100, scores), fitted - start, rate])
        oa, aa, *rest = np.transpose(runs)
        means = "{:.1f} | {:.1f} | {:.1f} | {:,.0f}".format(*np.mean(rest, axis=1))
        print(f"| {name} | {size} | {spread(oa)} | {spread(aa)} | {means} |", flush=True)


def transfer(args: argparse.Namespace) -> None:
    print("| Left out | Errors from scratch | Errors when pretrained | Fewer errors |")
    for name in ("indian_pines", "pavia_university", "jasper_ridge"):
        base = pretrain([load_dataset(other) for other in PRETRAINING if other != name])
        errors = []
        for seed, scene, split in trials(name, 10, args):
            models = (fit(start, scene, split.train, seed=seed) for start in ("scalemix", base))
            errors.append([1 - evaluate(predict(m, scene), scene, split.test).oa for m in models])
        scratch, pretrained = 100 * np.transpose(errors)
        gain = 1 - pretrained.mean() / scratch.mean()
        print(f"| {name} | {spread(scratch)} | {spread(pretrained)} | {gain:.1%} |", flush=True)


def tested(model: HSIModel, scene: Scene, split: Split, **kind: bool) -> np.ndarray:
    """What `predict` gives, for the test pixels alone."""
    return classify_pixels(model, scene, split.test, **kind)[split.test]


def unknown(args: argparse.Namespace) -> None:
    print("| Left out | AUROC of scalemix | Of dbaie | Marked unknown | Of the other classes |")
    runs = {}
    for seed, scene, split in trials("pavia_university", 50, args):
        for id_, name in scene.class_names.items():
            train, unseen = split.train & (scene.labels != id_), scene.labels[split.test] == id_
            models = [fit(start, scene, train, seed=seed) for start in ("scalemix", "dbaie")]
            doubts = [-tested(model, scene, split, confidence=True) for model in models]
            marked = ~np.isin(tested(models[0], scene, split, unknown=True), models[0].class_ids)
            shares = (marked[part].mean() for part in (unseen, ~unseen))
            row = [*(roc_auc_score(unseen, doubt) for doubt in doubts), *shares]
            runs.setdefault(name, []).append(row)
    runs["Mean"] = np.concatenate(list(runs.values()))
    for name, rows in runs.items():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in np.mean(rows, axis=0))} |")


def scale(args: argparse.Namespace) -> None:
    """Indian Pines, mirrored to 1,015 x 1,015 pixels."""
    small = load_dataset("indian_pines")
    cube = np.pad(small.read().astype(np.int16), [(0, 870), (0, 870), (0, 0)], "symmetric")
    scene = Scene(cube, np.pad(small.labels, (0, 870), "symmetric"))
    print(f"{np.count_nonzero(scene.labels):,} labels: {machine.call(fit, 'scalemix', scene)[1]}")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, transfer, unknown, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--scenes", type=Path, help="holds jasper_ridge.mat and samson.mat")
    parser.add_argument("--splits", type=Path, help="holds <scene>_<split>.mat: train and test")
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(5)))
    args = parser.parse_args()
    logging.getLogger("hsizoo").setLevel(logging.ERROR)
    print(machine.describe())
    parts[args.part](args)


if __name__ == "__main__":
    main()
