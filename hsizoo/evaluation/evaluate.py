"""`evaluate`: from a map and labels to a report."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hsizoo.console import notice
from hsizoo.data.labels import LabelMap, read_prediction
from hsizoo.data.provenance import find_training_pixels
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError
from hsizoo.evaluation.references import nearest_label, svm
from hsizoo.io.maps import read_map
from hsizoo.metrics import Report

if TYPE_CHECKING:
    from hsizoo.models.registry import ModelSource


class NothingToScore(HSIZooError):
    """No labelled pixel is left once training pixels and no-data are taken away."""


def evaluate(
    prediction: ArrayLike | PathLike[str],
    scene: Scene | LabelMap,
    test: ArrayLike | None = None,
    *,
    model: "ModelSource | None" = None,
    references: bool = False,
) -> Report:
    """Score a map against a scene's labels.

    An array does not know how it was made: give `test` or `model`, or its training pixels count
    too. A map file that hsizoo wrote lists them itself.

    Args:
        prediction: (rows, columns) of class ids, or the path of a map file.
        scene: The scene with its labels.
        test: A boolean map of the pixels to score. By default, all labelled pixels.
        model: The model that made the map. The pixels that it was trained on are left out.
        references: Also score an SVM and the nearest training label, trained on those pixels.

    Example:
        ```python
        report = evaluate(prediction, scene, model=model)
        report.oa, report.aa, report.kappa, report.per_class, report.confusion
        ```
    """
    if not isinstance(scene, Scene | LabelMap):
        raise HSIZooError("evaluate takes a Scene with labels, such as Scene(cube, labels).")
    truth = scene if isinstance(scene, LabelMap) else scene.truth
    known, seen, header = truth.classes, [], None
    if isinstance(prediction, str | PathLike):
        prediction, header = read_map(Path(prediction))
        if header is None and model is None and test is None:
            notice("This map does not list its model's training pixels, so all labels are scored.")
    if header is not None:
        known = header.classes | known
        seen.append(header.training_pixels)
    if model is not None:
        from hsizoo.models.registry import as_model  # torch, which scoring a file does not need

        if isinstance(scene, LabelMap):
            raise HSIZooError(
                "A model finds its training pixels by the cube. Give the whole scene."
            )
        model = as_model(model)
        known = known if model.classes is None else model.classes | known
        seen.append(find_training_pixels(model.trained_on, scene))
    predicted = read_prediction(prediction, known, truth.shape)
    trained = np.zeros(truth.shape, bool)
    for points in seen:
        trained[*points.T] = True

    asked = truth.within(test, "test")
    scored = asked & ~trained
    blank = scored & ~predicted.labelled
    if header is not None:  # hsizoo leaves only no-data blank
        scored &= ~blank
    elif isinstance(scene, Scene):
        scored &= ~blank | scene.with_data(blank)
    left_out = int((asked & trained).sum())
    if not scored.any():
        cause = "the model was trained on all of them" if left_out else "there are none with data"
        raise NothingToScore(f"No labelled pixels are left to score: {cause}.")
    classes = predicted.classes | truth.classes
    guesses = np.where(predicted.labelled, predicted.values.astype(np.int32), -1)[scored]
    report = replace(Report.of(truth.values[scored], guesses, classes), left_out=left_out)
    if references and (trained := trained & truth.labelled).any():
        report.references.update(_references(scene, truth, trained, scored))
    return report


def _references(
    scene: Scene | LabelMap, truth: LabelMap, train: np.ndarray, test: np.ndarray
) -> dict[str, Report]:
    reports = {}
    if isinstance(scene, Scene):
        fit_on, try_on = scene.with_data(train), scene.with_data(test)
        if try_on.any() and len(np.unique(truth.values[fit_on])) > 1:
            guesses = svm(scene, fit_on, try_on)
            reports["SVM"] = Report.of(truth.values[try_on], guesses, truth.classes)
    guesses = nearest_label(truth, train, test)
    reports["Nearest training label"] = Report.of(truth.values[test], guesses, truth.classes)
    return reports
