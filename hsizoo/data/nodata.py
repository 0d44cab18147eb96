"""Which pixels and bands hold measurements. Missing values are NaN by the time they get here."""

import numpy as np

_MISSING_MARGIN = 0.01
_ENOUGH_PIXELS = 32  # among fewer, a live band can be constant by chance


def has_data(spectra: np.ndarray) -> np.ndarray:
    """For (..., bands): the pixels with some value that is neither missing nor zero."""
    return np.fmax.reduce(np.abs(spectra), axis=-1, initial=0) > 0


def valid_pixels(spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """For (..., bands): the pixels that have every band of the mask `bands`, and not only zeros."""
    if not bands.all():
        spectra = spectra.compress(bands, axis=-1)
    return np.einsum("...b,...b", spectra, spectra) > 0  # false for NaN too


def dead_bands(spectra: np.ndarray) -> np.ndarray:
    """For a sample (pixels, bands): the bands that are constant, or missing where others are not.

    A band may be missing in 1% more of the pixels than the median live band is. Keeping one that
    is missing more often would cost the map all of those pixels.
    """
    if not len(spectra):
        return np.zeros(spectra.shape[1], bool)
    varies = np.fmax.reduce(spectra, axis=0) > np.fmin.reduce(spectra, axis=0)
    missing = np.isnan(spectra).mean(axis=0)
    if not varies.any() or len(spectra) < _ENOUGH_PIXELS:
        return missing == 1
    return ~varies | (missing > np.median(missing[varies]) + _MISSING_MARGIN)
