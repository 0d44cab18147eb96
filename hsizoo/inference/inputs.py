"""Deciding whether a model may classify a scene, and how its bands are made from the scene's."""

import numpy as np

from hsizoo.console import notice
from hsizoo.data import bands
from hsizoo.data.bands import BandMatch
from hsizoo.data.classes import Classes
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError
from hsizoo.models import HSIModel

NO_WAVELENGTHS = "Scene or model has no wavelengths, so their bands are taken to be the same."

_DRIFT_NM = 0.15
_FINE_TUNE = "Fine-tune it on this sensor with `hsizoo train` or `fit`."
_UNLIKE = 5  # standard deviations from the training data's mean


def trained_classes(model: HSIModel) -> Classes:
    """The classes of a model that is fit to make a map."""
    if model.classes is None:
        if model.history and model.history[-1].get("pretraining"):
            raise HSIZooError(
                f"{model.name} knows no classes yet. Give it labels with `hsizoo train` or `fit`."
            )
        raise HSIZooError(
            f"{model.name} has untrained weights, so its map would be noise. Train it with `fit`, "
            "load a preset with pretrained=True, or call its `prepare_for` before a training loop "
            "of your own."
        )
    if len(model.classes) != model.num_classes:
        raise HSIZooError(
            f"{model.name} has {model.num_classes} logits for {len(model.classes)} classes."
        )
    return model.classes


def match_scene(model: HSIModel, scene: Scene, check_units: bool) -> BandMatch:
    """Match the scene's bands to the model's, or refuse a scene that would give a wrong map."""
    needed, mean, std = model.preprocess.statistics()
    wanted, offered = model.wavelengths, scene.wavelengths
    if wanted is None or offered is None:
        _check_counts(model, scene)
        wanted = offered = np.arange(model.in_chans, dtype=float)
    # A band that is constant here, but at a value typical of the training data, is not dead.
    pairs, sample = bands.pair_bands(offered, wanted, bands.MAX_SHIFT), scene.sample_spectra
    typical = (np.abs(sample[:: len(sample) // 1000 + 1] - mean[pairs]) < std[pairs] / 10).all(0)
    usable = scene.usable_bands | (typical & (pairs >= 0) & scene.good_bands)
    if not usable.any():
        raise HSIZooError("The scene has no usable band.")
    match = BandMatch.of(wanted, needed, offered, usable, mean, std)
    if not match.is_close(int(needed.sum())):
        raise HSIZooError(
            f"The scene lacks {len(match.missing)} of the {needed.sum()} bands of {model.name} "
            f"({_listing(model, scene, match)}), too many or too far apart to interpolate. "
            f"{_FINE_TUNE}"
        )
    if len(sample) and mean.any():
        _check_values(model, match(sample[:: len(sample) // 8192 + 1])[:, needed], check_units)
    if model.wavelengths is None or scene.wavelengths is None:
        notice(NO_WAVELENGTHS)
    elif abs(shift := np.median((offered - wanted[pairs])[pairs >= 0])) > _DRIFT_NM:
        notice(f"The scene's bands lie {shift:+.2f} nm from the model's, which can cost accuracy.")
    if not len(sample):
        notice("The scene has no pixel with data, so its map is empty.")
    if len(match.missing):
        notice(f"Interpolating what the scene lacks: {_listing(model, scene, match)}.")
    return match


def _check_counts(model: HSIModel, scene: Scene) -> None:
    if scene.shape[2] != model.in_chans:
        turned = "Give --band-axis 0 if its bands come first. " * (scene.shape[0] == model.in_chans)
        raise HSIZooError(
            f"{model.name} takes {model.in_chans} bands, but the scene has {scene.shape[2]}, and "
            f"they cannot be matched without wavelengths on both sides. {turned}{_FINE_TUNE}"
        )


def _check_values(model: HSIModel, sample: np.ndarray, check_units: bool) -> None:
    needed, mean, std = model.preprocess.statistics()
    mean, std = mean[needed], std[needed]
    if check_units and (ratio := bands.units_ratio(bands.magnitude(sample), np.hypot(mean, std))):
        raise HSIZooError(
            f"The scene's values are about {ratio:.3g} times those that {model.name} was trained "
            "on, so it is in other units. Rescale it, fine-tune with `hsizoo train`, or insist "
            "with --ignore-units (check_units=False)."
        )
    if (np.abs(sample - mean) > _UNLIKE * std).mean() > 0.5:
        notice(
            f"Most values lie far outside the data that {model.name} was trained on. Check the map."
        )


def _listing(model: HSIModel, scene: Scene, match: BandMatch) -> str:
    shown = match.missing[:5]
    if model.wavelengths is None or scene.wavelengths is None:
        names = [f"band {band + 1}" for band in shown]
    else:
        names = [f"{centre:.0f} nm" for centre in model.wavelengths[shown]]
    return ", ".join(names) + ", ..." * (len(shown) < len(match.missing))
