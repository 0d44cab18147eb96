"""What it costs a preset when a cube lacks some of its bands. This sets the limits in `predict`."""

import argparse
from dataclasses import replace
from unittest import mock

import numpy as np
from scipy.interpolate import CubicSpline

from hsizoo import Scene, load_dataset, load_model
from hsizoo.data import bands
from hsizoo.data.provenance import training_mask
from hsizoo.inference.classifier import classify_pixels

PRESETS = {"indian_pines": "dbaie_ip", "pavia_university": "dbaie_pu"}
PIXELS, DRAWS = 2000, 6


def without(scene: Scene, lost: np.ndarray) -> Scene:
    return Scene(replace(scene.source, bad_bands=np.isin(np.arange(scene.shape[2]), lost)))


def shifted(scene: Scene, steps: float) -> Scene:
    """As a sensor would see it whose centres all lie that far to the red."""
    index = np.arange(scene.shape[2])
    resampling = CubicSpline(index, np.eye(len(index)), bc_type="natural")(index + steps)
    centres = scene.wavelengths + steps * bands.band_step(scene.wavelengths)
    return Scene(scene.read() @ resampling.T.astype(np.float32), wavelengths=centres)


def measure(name: str) -> dict[str, list[float]]:
    """Points of OA lost in each case and draw, on a sample of the labels not trained on."""
    scene, model, rng = load_dataset(name), load_model(PRESETS[name]), np.random.default_rng(0)
    test = scene.truth.labelled & ~training_mask(model.trained_on, scene)
    test[test] = rng.permutation(test.sum()) < PIXELS
    count = scene.shape[2]

    def accuracy(variant: Scene) -> float:
        prediction = classify_pixels(model, variant, test)
        return 100 * (prediction == scene.labels)[test].mean()

    cases = {}
    for run in (1, 2, 4, 6, 10):
        starts = np.linspace(0, count - run, DRAWS).astype(int)
        cases[f"{run} adjacent lost"] = [without(scene, start + np.arange(run)) for start in starts]
    for share in (0.05, 0.1, 0.2, 0.4):
        lost = [rng.permutation(count)[: int(share * count)] for _ in range(DRAWS)]
        cases[f"{share:.0%} lost at random"] = [without(scene, each) for each in lost]
    for steps in (0.05, 0.1, 0.2, 0.4):
        cases[f"All shifted by {steps} steps"] = [shifted(scene, steps), shifted(scene, -steps)]
    whole = accuracy(scene)
    return {case: [whole - accuracy(one) for one in variants] for case, variants in cases.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", choices=PRESETS)
    names = parser.parse_args().datasets
    with mock.patch.multiple(bands, MAX_SHARE=1, MAX_REACH=np.inf, MAX_SHIFT=0.45):
        results = [measure(name) for name in names]
    print(f"| Bands | {' | '.join(f'{PRESETS[name]}: mean, worst' for name in names)} |")
    print("|---|" + "---:|" * len(names))
    for case in results[0]:
        cells = (f"{np.mean(result[case]):z.1f}, {max(result[case]):z.1f}" for result in results)
        print(f"| {case} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
