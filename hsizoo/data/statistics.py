"""Band statistics of one or more scenes, from their samples. No label takes part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError


@dataclass(frozen=True, eq=False)
class BandStatistics:
    """What a model's preprocessing is fitted on. All but `usable` cover the usable bands only.

    Attributes:
        usable: A boolean mask of the bands that every scene can offer.
        mean: Each band's mean.
        std: Each band's standard deviation.
        correlation: The covariance of the standardised bands.
        noise: Half the covariance of the differences between adjacent standardised pixels.
    """

    usable: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    correlation: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "BandStatistics":
        usable = np.logical_and.reduce([scene.usable_bands for scene in scenes])
        if not usable.any():
            raise HSIZooError("No band is usable in all of the scenes.")
        spectra, differences = [], []
        for patch in (patch for scene in scenes for patch in scene.sample):
            valid, patch = valid_pixels(patch, usable), patch.compress(usable, axis=-1)
            spectra.append(patch[valid])
            differences.append((patch[1:] - patch[:-1])[valid[1:] & valid[:-1]])
            differences.append((patch[:, 1:] - patch[:, :-1])[valid[:, 1:] & valid[:, :-1]])
        count, pairs = sum(map(len, spectra)), sum(map(len, differences))
        if count < 2:
            raise HSIZooError("Fewer than two pixels have data in all of the usable bands.")
        mean = np.sum([part.sum(axis=0, dtype=float) for part in spectra], axis=0) / count
        covariance = _scatter([part - mean for part in spectra]) / count
        std = np.sqrt(covariance.diagonal())
        std[std == 0] = 1
        scale = np.outer(std, std)
        return cls(
            usable, mean, std, covariance / scale, _scatter(differences) / max(2 * pairs, 1) / scale
        )


def _scatter(parts: list[np.ndarray]) -> np.ndarray:
    """The sum of x xᵀ over the rows of all parts, in double precision."""
    total = np.zeros((parts[0].shape[1],) * 2)
    for part in parts:
        part = part.astype(float, copy=False)
        total += part.T @ part
    return total
