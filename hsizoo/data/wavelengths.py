"""Band centres in nm, from whatever unit a file uses."""

import numpy as np
from numpy.typing import ArrayLike

from hsizoo.errors import HSIZooError

NAMES = ("wavelength", "wavelengths", "wl", "wvl", "wave", "waves", "lambda")


def nanometres(values: ArrayLike, unit: str, notes: list[str]) -> np.ndarray | None:
    """The centres in nm, or `None` if they are only band numbers.

    Between nm and µm the size of the numbers decides, since headers often lack or misstate the
    unit. What was inferred is added to `notes`.
    """
    centres, unit = np.array(values, dtype=float).ravel(), unit.strip().lower()
    numbered = np.array_equal(centres, np.arange(len(centres)) + centres[:1].clip(0, 1))
    if unit == "index" or numbered or not centres.any():
        notes.append("The wavelengths are only band numbers, and are ignored.")
        return None
    if not (np.isfinite(centres) & (centres > 0)).all():
        raise HSIZooError("Every wavelength must be a positive number.")
    if unit.startswith("wavenumber"):
        notes.append("Wavelengths were converted from wavenumbers.")
        return 1e7 / centres
    for limit, factor, name in ((1e-4, 1e9, "m"), (0.1, 1e6, "mm"), (100, 1e3, "µm")):
        if centres.max() < limit:
            notes.append(f"Wavelengths were converted from {name}.")
            return (centres * factor).round(6)
    if unit.startswith("angstrom"):
        notes.append("Wavelengths were converted from ångströms.")
        return centres / 10
    return centres
