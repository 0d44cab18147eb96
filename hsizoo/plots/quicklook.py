"""A first look at a scene: its picture, its labels and its classes' mean spectra."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hsizoo.data.bands import band_step
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.plots.common import save_figure
from hsizoo.plots.maps import add_legend, composite, painted, show


def save_quicklook(path: Path, scene: Scene) -> None:
    figure = Figure((13, 4.5), layout="constrained")
    panels = {"Scene": composite(scene)}
    if scene.labels is not None:
        panels["Labels"] = painted(scene.truth, scene.classes)
    *pictures, ax = figure.subplots(1, len(panels) + 1, width_ratios=[*[1] * len(panels), 1.5])
    for picture, (title, image) in zip(pictures, panels.items(), strict=True):
        show(picture, image, title)
    x = np.arange(1, scene.shape[2] + 1) if scene.wavelengths is None else scene.wavelengths
    order = np.argsort(x)
    gaps = np.flatnonzero(np.diff(x[order]) > 3 * band_step(x)) + 1
    for color, spectrum in _mean_spectra(scene):
        y = np.where(scene.usable_bands, spectrum, np.nan)[order]
        ax.plot(np.insert(x[order], gaps, 0), np.insert(y, gaps, np.nan), color=color, linewidth=1)
    ax.set(title="Mean spectra", xlabel="Band" if scene.wavelengths is None else "Wavelength, nm")
    if scene.labels is not None:
        add_legend(ax, scene.classes)
    save_figure(figure, path)


def _mean_spectra(scene: Scene) -> list[tuple[str, np.ndarray]]:
    """A colour and a spectrum for each class, or for the whole scene if it has no labels."""
    if scene.labels is None:
        sample = scene.sample_spectra
        valid = sample[valid_pixels(sample, scene.usable_bands)]
        return [("black", valid.mean(axis=0))] if len(valid) else []
    sums, counts = np.zeros((len(scene.classes), scene.shape[2])), np.zeros(len(scene.classes))
    for piece, local, points in scene.around(scene.with_data(scene.truth.labelled), 0):
        rows, spectra = np.searchsorted(scene.classes.ids, scene.labels[*points.T]), piece[*local.T]
        for row in np.unique(rows):
            sums[row] += spectra[rows == row].sum(axis=0, dtype=float)
            counts[row] += (rows == row).sum()
    return [(scene.classes.colors[row], sums[row] / counts[row]) for row in np.flatnonzero(counts)]
