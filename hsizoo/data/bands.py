"""Giving a model the bands that it was trained on, from a cube that may have others."""

from dataclasses import dataclass

import numpy as np

# Distances are in steps, the median spacing of the model's bands. benchmarks/bands.py measures what
# each limit costs.
MAX_SHIFT = 0.05  # between two centres that a trained model may take for the same band
TRAINING_SHIFT = 0.45  # the same, where training will make up for the difference
MAX_REACH = 2.5  # from an interpolated band to the cube's nearest
MAX_SHARE = 0.05  # of the model's bands that may be interpolated; one always may

_ROUNDING_NM = 0.5  # some files hold whole nanometres
_UNITS_RATIO = 8


def band_step(centres: np.ndarray) -> float:
    """The median spacing of band centres."""
    return float(np.median(np.diff(np.sort(centres)))) if len(centres) > 1 else 0.0


def pair_bands(wanted: np.ndarray, offered: np.ndarray, shift: float) -> np.ndarray:
    """For each wanted centre, the index of the offered one that is the same band, or -1.

    Pairs are one to one, so that two centres a hair apart keep their own bands. Equal centres are
    paired in the order of the two lists, each read in the direction in which it mostly rises.
    """
    if np.array_equal(wanted, offered):
        return np.arange(len(wanted))
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    step = min(band_step(wanted), band_step(offered))
    tolerance = max(shift * step, _ROUNDING_NM * (step > 1)) + 1e-6
    distance = np.abs(wanted[:, None] - offered)
    cost = np.minimum(distance, 2 * tolerance) ** 2 - 1e-9 * np.outer(_rank(wanted), _rank(offered))
    rows, cols = linear_sum_assignment(np.where(distance <= tolerance, cost, 4 * tolerance**2))
    pairs = np.full(len(wanted), -1)
    pairs[rows] = np.where(distance[rows, cols] <= tolerance, cols, -1)
    return pairs


def _rank(centres: np.ndarray) -> np.ndarray:
    falling = np.sign(np.diff(centres)).sum() < 0
    return np.linspace(1, 0, len(centres)) if falling else np.linspace(0, 1, len(centres))


@dataclass(frozen=True, eq=False)
class BandMatch:
    """Builds a model's bands from a cube's.

    A band without a partner is interpolated between its two neighbours in units of the training
    data's mean and deviation, which keeps the sharp features that all of its spectra share.

    Attributes:
        inputs: A mask of the cube's bands that are used.
        columns: For each of the model's bands, the cube's band to copy.
        missing: The model's bands that are interpolated instead.
        neighbours: (2, missing) bands of the cube to interpolate between.
        weights: (2, missing) factors for those.
        bias: (missing,) what is added to their sum.
        reach: The largest distance from a missing band to the cube's nearest, in steps.
    """

    inputs: np.ndarray
    columns: np.ndarray
    missing: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    reach: float

    @classmethod
    def of(
        cls,
        wanted: np.ndarray,
        needed: np.ndarray,
        offered: np.ndarray,
        usable: np.ndarray,
        mean: np.ndarray,
        std: np.ndarray,
    ) -> "BandMatch":
        """Match centres, given each side's mask of bands and the model's statistics."""
        pairs = pair_bands(wanted, offered, MAX_SHIFT)
        missing = np.flatnonzero(needed & ((pairs < 0) | ~usable[pairs]))
        alive = np.flatnonzero(usable)[np.argsort(offered[usable], kind="stable")]
        place = np.interp(wanted[missing], offered[alive], np.arange(len(alive)))
        neighbours = alive[np.array([np.floor(place), np.ceil(place)], int)]
        shares = np.array([1 - place % 1, place % 1])

        known = np.flatnonzero(needed)[np.argsort(wanted[needed], kind="stable")]
        means, stds = (np.interp(offered, wanted[known], part[known]) for part in (mean, std))
        paired = needed & (pairs >= 0)
        means[pairs[paired]], stds[pairs[paired]] = mean[paired], std[paired]
        weights = shares * std[missing] / stds[neighbours]
        bias = mean[missing] - (weights * means[neighbours]).sum(axis=0)
        gap = np.abs(offered[neighbours] - wanted[missing]).min(axis=0).max(initial=0)
        reach = gap / max(band_step(wanted), 1e-9)
        inputs = np.isin(
            np.arange(len(offered)), [*pairs[paired & usable[pairs]], *neighbours.flat]
        )
        return cls(inputs, pairs.clip(0), missing, neighbours, weights, bias, float(reach))

    def is_close(self, needed: int) -> bool:
        """Whether the interpolation is within the limits, for a model that needs so many bands."""
        return len(self.missing) <= max(1, MAX_SHARE * needed) and self.reach <= MAX_REACH

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """From (..., the cube's bands) to (..., the model's bands)."""
        if not len(self.missing) and np.array_equal(self.columns, np.arange(spectra.shape[-1])):
            return spectra
        result = spectra.take(self.columns, axis=-1)
        result[..., self.missing] = (spectra[..., self.neighbours] * self.weights).sum(
            -2
        ) + self.bias
        return result


def magnitude(spectra: np.ndarray) -> np.ndarray:
    """Each band's root mean square over (pixels, bands), missing values aside."""
    present = ~np.isnan(spectra)
    return np.sqrt(np.square(spectra, dtype=float).sum(0, where=present) / present.sum(0).clip(1))


def units_ratio(found: np.ndarray, expected: np.ndarray) -> float | None:
    """The ratio of two cubes' magnitudes, if it is beyond 8 or an eighth in nearly every band.

    Dark water or bright roofs differ that much from a whole scene in some bands, but not in all.
    """
    if not (known := (expected > 0) & (found > 0)).any():
        return None
    low, typical, high = np.percentile(found[known] / expected[known], (5, 50, 95))
    return float(typical) if low > _UNITS_RATIO or high < 1 / _UNITS_RATIO else None
