"""Simple classifiers that put an accuracy in proportion."""

import numpy as np
from scipy.spatial import KDTree

from hsizoo.data.labels import LabelMap
from hsizoo.data.scene import Scene

_SVM_LABELS = 5000  # an SVM's fit grows with the square of this number


def nearest_label(truth: LabelMap, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """For each test pixel, the label of the nearest training pixel. No spectrum takes part."""
    nearest = KDTree(np.argwhere(train)).query(np.argwhere(test))[1]
    return truth.values[train][nearest]


def svm(scene: Scene, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """For each test pixel, the class from an RBF SVM with C = 100 on standardised spectra.

    Beyond 5,000 training pixels it learns from a fixed random choice of about that many.
    """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    labels = scene.truth.values[train]
    chosen = np.random.default_rng(0).permutation(len(labels)) < _SVM_LABELS
    chosen[np.unique(labels, return_index=True)[1]] = True
    train = train.copy()
    train[train] = chosen
    classifier = make_pipeline(StandardScaler(), SVC(C=100))
    classifier.fit(scene.spectra(train)[:, scene.usable_bands], labels[chosen])
    return classifier.predict(scene.spectra(test)[:, scene.usable_bands])
