"""Making several scenes fit to be learned from together."""

from collections.abc import Sequence

import numpy as np

from hsizoo.data.bands import TRAINING_SHIFT, magnitude, pair_bands, units_ratio
from hsizoo.data.classes import Classes
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError


def pooled(scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes with one numbering of their classes, once their bands and units agree."""
    if any(one.truth.by_name for one in scenes) and not all(one.classes.named for one in scenes):
        raise HSIZooError(
            "One scene's classes have only names and another's only ids, so they cannot be "
            "joined. Label both in the same way."
        )
    result, known = [], Classes.of([])
    for scene in scenes:
        if scene is not scenes[0]:
            _check_same_sensor(scenes[0], scene)
        truth = scene.truth.matched_to(known)
        for id_ in known.named.keys() & truth.classes.named.keys():
            if (first := known.named[id_]) != (second := truth.classes.named[id_]):
                raise HSIZooError(
                    f"Class {id_} is {first!r} in one scene and {second!r} in another. "
                    "Give different classes different ids."
                )
        known = truth.classes | known
        result.append(scene if truth is scene.truth else scene.with_labels(truth))
    return result


def _check_same_sensor(first: Scene, other: Scene) -> None:
    same = first.shape[2] == other.shape[2]
    if same and first.wavelengths is not None and other.wavelengths is not None:
        pairs = pair_bands(first.wavelengths, other.wavelengths, TRAINING_SHIFT)
        same = np.array_equal(pairs, np.arange(first.shape[2]))
    if not same:
        raise HSIZooError(
            "The scenes have different bands. Train on one sensor's scenes at a time."
        )
    usable = first.usable_bands & other.usable_bands
    one, two = (magnitude(scene.sample_spectra[:, usable]) for scene in (first, other))
    if ratio := units_ratio(two, one):
        raise HSIZooError(
            f"One scene's values are about {ratio:.3g} times the first one's, so they are in "
            "different units. Scale them alike."
        )
