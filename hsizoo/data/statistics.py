"""Band statistics of one or more scenes, from their samples. No label takes part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError


@dataclass(frozen=True, eq=False)
class BandStatistics:
    """What a model's preprocessing is fitted on. Its figures cover the usable bands only.

    Attributes:
        usable: A boolean mask of the bands that every scene can offer.
        patches: The sample, as (rows, columns, bands) pieces of the scenes.
        mean: Each band's mean.
        std: Each band's standard deviation.
        correlation: The covariance of the standardised bands.
        noise: Half the covariance of the differences between adjacent standardised pixels.
    """

    usable: np.ndarray
    patches: list[np.ndarray]
    mean: np.ndarray
    std: np.ndarray
    correlation: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "BandStatistics":
        usable = np.logical_and.reduce([scene.usable_bands for scene in scenes])
        if not usable.any():
            raise HSIZooError("No band is usable in all of the scenes.")
        return cls.of_patches([patch for scene in scenes for patch in scene.sample], usable)

    @classmethod
    def of_patches(cls, patches: list[np.ndarray], usable: np.ndarray) -> "BandStatistics":
        spectra, differences = [], []
        for patch in patches:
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
        noise = _scatter(differences) / max(2 * pairs, 1)
        return cls(usable, patches, mean, std, covariance / scale, noise / scale)

    def noise_components(self) -> np.ndarray:
        """The minimum-noise-fraction basis of the standardised bands, cleanest column first.

        Of a component's variance, a share r differs between adjacent pixels. Its deviation is set
        to its signal-to-noise ratio, √((1 - r) / r). None is erased, so a scene without spatial
        structure is plainly whitened.
        """
        ridge = 1e-6 * np.eye(len(self.mean))
        share, basis = scipy.linalg.eigh(self.noise + ridge, self.correlation + ridge)
        return basis * np.sqrt(1 / share.clip(1e-3, 0.98) - 1)


def _scatter(parts: list[np.ndarray]) -> np.ndarray:
    """The sum of x xᵀ over the rows of all parts, in double precision."""
    total = np.zeros((parts[0].shape[1],) * 2)
    for part in parts:
        part = part.astype(float, copy=False)
        total += part.T @ part
    return total
