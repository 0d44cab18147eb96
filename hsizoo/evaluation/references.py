"""Simple classifiers that put an accuracy in proportion."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hsizoo.data.classes import Classes
from hsizoo.data.labels import LabelMap
from hsizoo.data.scene import Scene
from hsizoo.metrics import Report

Guesses = list[np.ndarray] | None  # for each trial, the class of each test pixel

_MAX_LABELS = 5000  # an SVM's fit grows with the square of this number
_FOLDS = 3


class Trial(NamedTuple):
    """One scene's labels with its training and test pixels. Without the cube, there is no SVM."""

    scene: Scene | None
    truth: LabelMap
    train: np.ndarray
    test: np.ndarray


def reference_reports(trials: Sequence[Trial], classes: Classes) -> dict[str, Report]:
    """The references' results, pooled over the trials."""
    reports = {}
    for name, classify in _FLOORS.items():
        if (guesses := classify(trials)) is not None:
            truth = [trial.truth.values[trial.test] for trial in trials]
            reports[name] = Report.of(np.concatenate(truth), np.concatenate(guesses), classes)
    return reports


def _nearest_label(trials: Sequence[Trial]) -> Guesses:
    """For each test pixel, the label of the nearest training pixel. No spectrum takes part."""
    guesses = []
    for _, truth, train, test in trials:
        if train.any():
            nearest = KDTree(np.argwhere(train)).query(np.argwhere(test))[1]
            guesses.append(truth.values[train][nearest])
        else:
            guesses.append(np.full(test.sum(), -1))
    return guesses if any(trial.train.any() for trial in trials) else None


def _by_spectrum(
    train_on: Callable[[np.ndarray, np.ndarray], Any], trials: Sequence[Trial]
) -> Guesses:
    """For each test pixel, the class from a classifier of standardised spectra.

    Beyond 5,000 training pixels it learns from a fixed random choice of about that many.
    """
    scenes = [trial.scene for trial in trials if trial.scene is not None]
    if not scenes:
        return None
    from sklearn.preprocessing import StandardScaler

    usable = np.logical_and.reduce([scene.usable_bands for scene in scenes])
    share = _MAX_LABELS / max(1, sum(trial.train.sum() for trial in trials))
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
    scaler = StandardScaler()
    classifier = train_on(scaler.fit_transform(np.concatenate(spectra)), np.concatenate(labels))
    guesses = []
    for scene, trial in zip(scenes, trials, strict=True):
        guess = np.full(trial.test.shape, -1, np.int32)
        for piece, local, points in scene.around(scene.with_data(trial.test), 0):
            guess[*points.T] = classifier.predict(scaler.transform(piece[*local.T][:, usable]))
        guesses.append(guess[trial.test])
    return guesses


def _plain_svm(spectra: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.svm import SVC

    return SVC(C=100).fit(spectra, labels)


def _tuned_svm(spectra: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.svm import SVC

    gammas = np.array([1 / 16, 1 / 4, 1, 4]) / spectra.shape[1]
    return _tuned(SVC(C=100), {"C": [1, 10, 100, 1e3, 1e4], "gamma": gammas}, spectra, labels)


def _tuned_knn(spectra: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    counts = [k for k in (1, 3, 5, 9, 15) if k <= len(labels) // 2]
    return _tuned(KNeighborsClassifier(1), {"n_neighbors": counts}, spectra, labels)


def _tuned(classifier: Any, grid: dict[str, Any], spectra: np.ndarray, labels: np.ndarray) -> Any:
    """Cross-validated on the training pixels, if two classes have enough of them."""
    from sklearn.model_selection import GridSearchCV, StratifiedKFold

    if (np.unique(labels, return_counts=True)[1] >= _FOLDS).sum() >= 2:
        folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
        classifier = GridSearchCV(classifier, grid, cv=folds)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return classifier.fit(spectra, labels)


Reference = Callable[[Sequence[Trial]], Guesses]

# What every report shows, and what a benchmark takes beside models.
_FLOORS: dict[str, Reference] = {
    "SVM": partial(_by_spectrum, _plain_svm),
    "Nearest training label": _nearest_label,
}
REFERENCES: dict[str, Reference] = {
    "svm": partial(_by_spectrum, _tuned_svm),
    "knn": partial(_by_spectrum, _tuned_knn),
    "nearest_label": _nearest_label,
}
