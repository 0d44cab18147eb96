"""Each model's rates in training and in `predict`, with Indian Pines' shapes."""

import argparse
import logging
import time

import machine

from hsizoo import Recipe, Scene, fit, load_dataset, predict, split_labels

# Samples/s and pixels/s of the authors' modules at batch 64, on two cores of 180 GFLOP/s.
ORIGINALS = {
    "cnn3d": (380, 3400),
    "hybridsn": (59, 200),
    "dbda": (18, 51),
    "spectralformer": (62, 140),
    "ssftt": (1090, 4200),
    "morphformer": (31, 79),
    "gscvit": (370, 1070),
    "factoformer": (41, 290),
}
SECONDS = 2  # roughly, for each measurement


def rates(name: str, scene: Scene) -> tuple[float, float]:
    """The training rate is from the difference of two fits, which cancels their set-up."""
    train, seconds = split_labels(scene, 10, method="random").train, []
    steps = max(3, 3 * SECONDS * ORIGINALS[name][0] // 64)
    for count in (1, 1, 1 + steps):
        start = time.perf_counter()
        model = fit(name, scene, train, recipe=Recipe(min_steps=count, max_steps=count))
        seconds.append(time.perf_counter() - start)
    side = round((10 * SECONDS * ORIGINALS[name][1]) ** 0.5 * (1 if model.shared_reach else 0.6))
    cube = scene.read()[: max(side, 48), : max(side, 48)]
    start = time.perf_counter()
    pixels = predict(model, cube).size
    return 64 * steps / (seconds[2] - seconds[1]), pixels / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(ORIGINALS))
    logging.getLogger("hsizoo").setLevel(logging.ERROR)
    print(machine.describe())
    print("| Model | Training, samples/s | Over the original | Pixels/s | Over the original |")
    for name in parser.parse_args().models:
        pairs = zip(rates(name, load_dataset("indian_pines")), ORIGINALS[name], strict=True)
        cells = (f"{ours:,.0f} | {ours / theirs:.1f}" for ours, theirs in pairs)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
