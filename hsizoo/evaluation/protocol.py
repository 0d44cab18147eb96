"""The job of `hsizoo train`: fit a model, and measure it on labels that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from hsizoo.console import notice
from hsizoo.data.classes import Classes
from hsizoo.data.pool import pooled
from hsizoo.data.provenance import training_mask
from hsizoo.data.scene import Scene
from hsizoo.data.splits import BUFFER, Method, Split, near, split_labels
from hsizoo.errors import HSIZooError
from hsizoo.evaluation.references import Trial, reference_reports
from hsizoo.inference.classifier import classify_pixels
from hsizoo.metrics import Report
from hsizoo.models import HSIModel

Fit = Callable[[list[Scene], list[np.ndarray]], HSIModel]

_HOLD_OUT_TRAIN_SIZE = 0.7

_HOW = {
    "polygons": "in whole polygons or else blocks, and tested away from them",
    "blocks": "in spatial blocks, and tested away from them",
    "random": "drawn at random, and tested on the rest. This is optimistic: test pixels lie "
    "beside training pixels",
}


@dataclass(frozen=True)
class Protocol:
    """How labels are divided between training and testing.

    Attributes:
        train_size: As in `split_labels`. With `None`, a first model is measured on held-out
            labels, and the final one is then fitted on all of them.
        method: As in `split_labels`.
        seed: Of the split.
    """

    train_size: float | None
    method: Method
    seed: int

    @property
    def _size(self) -> float:
        return _HOLD_OUT_TRAIN_SIZE if self.train_size is None else self.train_size

    def describe(self) -> str:
        amount = (
            f"{self._size * 100:g}% of each class"
            if self._size < 1
            else f"{self._size} labels per class"
        )
        text = f"on {'about ' * (self.method != 'random')}{amount}, {_HOW[self.method]}."
        if self.train_size is None:
            return f"A first model was trained {text} The saved one then learned from all labels."
        return f"Trained {text}"

    def run(self, fit: Fit, scenes: Sequence[Scene], device: str) -> tuple[HSIModel, Report | None]:
        """The final model, and the estimate of its accuracy unless no label can be held out."""
        scenes = pooled(scenes)
        splits, report, text = self._splits(scenes), None, self.describe()
        if any(split.test.any() for split in splits):
            model = fit(scenes, [split.train for split in splits])
            report = _test(model, scenes, splits, device)
            if model.history[-1].get("pretraining_withheld"):
                text += " The pretraining saw this scene, so the estimate is made from scratch."
        elif self.train_size is not None:
            raise HSIZooError(
                "No label is left to test on. Lower --train-size, or take --split random."
            )
        if report is None:
            notice(
                "Accuracy cannot be estimated: no label is both new to the model and far enough "
                "from the training pixels. Label each class in two or more separate places."
            )
        if self.train_size is None:
            model = fit(scenes, [scene.truth.labelled for scene in scenes])
        if report is not None:
            model.accuracy = {"protocol": text, **report.to_dict()}
        return model, report

    def _splits(self, scenes: list[Scene]) -> list[Split]:
        """Each scene's split. Where scenes overlap on the ground, the earlier one's split rules."""
        splits = [
            split_labels(without_blank_labels(one), self._size, method=self.method, seed=self.seed)
            for one in scenes
        ]
        buffer = 0 if self.method == "random" else BUFFER
        for first, second in combinations(range(len(scenes)), 2):
            train, test = (_near(m, scenes[first], scenes[second], buffer) for m in splits[first])
            splits[second] = Split(splits[second].train & ~test, splits[second].test & ~train)
        return splits


def without_blank_labels(scene: Scene) -> Scene:
    """The scene without the labels that lie on no-data, which would use up a class's share."""
    return scene.with_labels(scene.truth.only(scene.with_data(scene.truth.labelled)))


def _near(mask: np.ndarray, source: Scene, target: Scene, buffer: int) -> np.ndarray:
    """The pixels of `target` within `buffer` of the ground under a boolean map of `source`."""
    rows, cols, _ = target.shape
    padded = np.zeros((rows + 2 * buffer, cols + 2 * buffer), bool)
    if source.grid is not None and target.grid is not None:
        from hsizoo.io.geo import pixels_under

        _, points = pixels_under(np.argwhere(mask), source.grid, target.grid, target.shape, buffer)
        padded[*(points + buffer).T] = True
    return near(padded, buffer)[buffer : buffer + rows, buffer : buffer + cols]


def _test(model: HSIModel, scenes: list[Scene], splits: list[Split], device: str) -> Report | None:
    trials, truths, guesses, classes, left_out = [], [], [], Classes.of([]), 0
    for scene, split in zip(scenes, splits, strict=True):
        seen = training_mask(model.trained_on, scene, split.test)
        test = split.test & ~seen
        left_out += int((split.test & seen).sum())
        trials.append(Trial(scene, scene.truth, split.train | (seen & scene.truth.labelled), test))
        truths.append(scene.truth.values[test])
        guesses.append(classify_pixels(model, scene, test, device)[test])
        classes = scene.classes | classes
    if not sum(map(len, truths)):
        return None
    if left_out:
        notice("The model has seen labels that lie among the test pixels, so this is optimistic.")
    report = Report.of(np.concatenate(truths), np.concatenate(guesses), classes)
    return replace(report, left_out=left_out, references=reference_reports(trials, classes))
