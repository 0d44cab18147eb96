"""Carrying a model's weights over to other bands and classes."""

import copy
from typing import NamedTuple

import numpy as np
import torch

from hsizoo.console import notice
from hsizoo.data.bands import MAX_REACH, TRAINING_SHIFT, band_step, pair_bands
from hsizoo.data.classes import Classes
from hsizoo.data.statistics import BandStatistics
from hsizoo.errors import check_count
from hsizoo.models.base import HSIModel

_SAME_SENSOR = 0.95  # correlation of two mean spectra


class Transfer(NamedTuple):
    """A model made from another's weights.

    Attributes:
        model: The new model, on the CPU.
        changed: The keys of its tensors that were remade for other bands.
        summary: What was kept and what was reset.
    """

    model: HSIModel
    changed: set[str]
    summary: str


def resize(
    model: HSIModel, in_chans: int | None = None, num_classes: int | None = None
) -> HSIModel:
    """`model` with other counts. What depends on a changed count is made afresh."""
    in_chans = model.in_chans if in_chans is None else in_chans
    num_classes = model.num_classes if num_classes is None else num_classes
    check_count("in_chans", in_chans)
    check_count("num_classes", num_classes, minimum=0)
    if (in_chans, num_classes) == (model.in_chans, model.num_classes):
        return model
    origins = np.arange(in_chans) if in_chans == model.in_chans else np.full(in_chans, -1)
    result = _transfer(model, origins, None if num_classes == model.num_classes else num_classes)
    notice(result.summary)
    return result.model


def adapt(
    model: HSIModel, wavelengths: np.ndarray | None, statistics: BandStatistics, classes: Classes
) -> Transfer:
    """A copy of `model` for the bands and classes of new training data."""
    same_classes = model.class_names == classes.name_of
    return _transfer(
        model, _origins(model, wavelengths, statistics), None if same_classes else len(classes)
    )


def _origins(
    model: HSIModel, wavelengths: np.ndarray | None, statistics: BandStatistics
) -> np.ndarray:
    """For each new band, the model's band whose weights it takes over, or -1."""
    count, (usable, mean, _) = len(statistics.usable), model.preprocess.statistics()
    if wavelengths is not None and model.wavelengths is not None:
        distance = np.where(usable, np.abs(wavelengths[:, None] - model.wavelengths), np.inf)
        near = distance.min(axis=1) <= MAX_REACH * band_step(model.wavelengths)
        pairs = pair_bands(wavelengths, model.wavelengths, TRAINING_SHIFT)
        return np.where(pairs >= 0, pairs, np.where(near, distance.argmin(axis=1), -1))
    if count == model.in_chans:
        # Without wavelengths, only a matching mean spectrum shows that these are the same bands.
        old, new = mean[statistics.usable] - mean[statistics.usable].mean(), statistics.mean
        new = new - new.mean()
        if not model.history or old @ new > _SAME_SENSOR * np.linalg.norm(old) * np.linalg.norm(
            new
        ):
            return np.arange(count)
    return np.full(count, -1)


def _transfer(model: HSIModel, origins: np.ndarray, new_classes: int | None) -> Transfer:
    carried = int((origins >= 0).sum())
    if np.array_equal(origins, np.arange(model.in_chans)):
        result, changed = copy.deepcopy(model).cpu(), set[str]()
        bands = f"kept the backbone for all {carried} bands"
    else:
        result, changed = _with_bands(model, origins)
        bands = f"reset those for all {len(origins)} bands"
        if carried:
            bands = f"carried over {carried} of {len(origins)} bands by wavelength"
            bands += f", reset the other {len(origins) - carried}" * (carried < len(origins))
        bands = f"kept the weights that need no bands, {bands}"
        if all(key.startswith("preprocess.") for key in changed):
            bands = "kept the backbone, which reads components instead of bands"
    head = "kept the head"
    if new_classes is None and any(key.startswith("head.") for key in changed):
        new_classes = model.num_classes
    if new_classes is not None:
        result.reset_classifier(new_classes)
        head = f"reset the head for {new_classes} classes"
    return Transfer(result, changed, f"From {model.name}: {bands}, and {head}.")


def _with_bands(model: HSIModel, origins: np.ndarray) -> tuple[HSIModel, set[str]]:
    """A tensor depends on the bands if its shape does. One with a band axis is carried along it."""
    result = model.rebuilt(in_chans=len(origins)).train(model.training)
    result.inherit(model)
    state, wider = result.state_dict(), model.rebuilt(in_chans=model.in_chans + 1).state_dict()
    targets, changed = torch.from_numpy(np.flatnonzero(origins >= 0)), set()
    for key, old in model.state_dict().items():
        sizes = list(zip(old.shape, wider[key].shape, state[key].shape, strict=True))
        axes = [axis for axis, size in enumerate(sizes) if len(set(size)) > 1]
        if not axes:
            state[key].copy_(old)
            continue
        changed.add(key)
        if [sizes[axis] for axis in axes] == [(model.in_chans, model.in_chans + 1, len(origins))]:
            taken = old.to(state[key]).index_select(axes[0], torch.from_numpy(origins)[targets])
            state[key].index_copy_(axes[0], targets, taken)
    return result, changed
