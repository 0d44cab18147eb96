"""Simple classifiers that put an accuracy in proportion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hsizoo.data.classes import Classes
from hsizoo.data.labels import LabelMap
from hsizoo.data.scene import Scene
from hsizoo.metrics import Report

_SVM_LABELS = 5000  # an SVM's fit grows with the square of this number


class Trial(NamedTuple):
    """One scene's labels with its training and test pixels. Without the cube, there is no SVM."""

    scene: Scene | None
    truth: LabelMap
    train: np.ndarray
    test: np.ndarray


def reference_reports(trials: Sequence[Trial], classes: Classes) -> dict[str, Report]:
    """The references' results, pooled over the trials."""
    reports = {}
    for name, classify in (("SVM", _svm), ("Nearest training label", _nearest_label)):
        if (guesses := classify(trials)) is not None:
            truth = [trial.truth.values[trial.test] for trial in trials]
            reports[name] = Report.of(np.concatenate(truth), np.concatenate(guesses), classes)
    return reports


def _nearest_label(trials: Sequence[Trial]) -> list[np.ndarray] | None:
    """For each test pixel, the label of the nearest training pixel. No spectrum takes part."""
    guesses = []
    for _, truth, train, test in trials:
        if train.any():
            nearest = KDTree(np.argwhere(train)).query(np.argwhere(test))[1]
            guesses.append(truth.values[train][nearest])
        else:
            guesses.append(np.full(test.sum(), -1))
    return guesses if any(trial.train.any() for trial in trials) else None


def _svm(trials: Sequence[Trial]) -> list[np.ndarray] | None:
    """For each test pixel, the class from an RBF SVM with C = 100 on standardised spectra.

    Beyond 5,000 training pixels it learns from a fixed random choice of about that many.
    """
    scenes = [trial.scene for trial in trials if trial.scene is not None]
    if not scenes:
        return None
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    usable = np.logical_and.reduce([scene.usable_bands for scene in scenes])
    share = _SVM_LABELS / max(1, sum(trial.train.sum() for trial in trials))
    spectra, labels = [], []
    for scene, (_, truth, train, _) in zip(scenes, trials, strict=True):
        chosen = np.random.default_rng(0).random(train.sum()) < share
        chosen[np.unique(truth.values[train], return_index=True)[1]] = True
        subset = train.copy()
        subset[train] = chosen
        subset = scene.with_data(subset)
        spectra.append(scene.spectra(subset)[:, usable])
        labels.append(truth.values[subset])
    if len(np.unique(np.concatenate(labels))) < 2:
        return None
    classifier = make_pipeline(StandardScaler(), SVC(C=100))
    classifier.fit(np.concatenate(spectra), np.concatenate(labels))
    guesses = []
    for scene, trial in zip(scenes, trials, strict=True):
        guess = np.full(trial.test.shape, -1, np.int32)
        for piece, local, points in scene.around(scene.with_data(trial.test), 0):
            guess[*points.T] = classifier.predict(piece[*local.T][:, usable])
        guesses.append(guess[trial.test])
    return guesses
