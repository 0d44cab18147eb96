"""The model that a fit starts from."""

from collections.abc import Sequence

import numpy as np

from hsizoo.console import notice
from hsizoo.data.classes import Classes
from hsizoo.data.provenance import training_mask
from hsizoo.data.scene import Scene
from hsizoo.data.statistics import BandStatistics
from hsizoo.errors import HSIZooError
from hsizoo.models import HSIModel, ScaleMix, create_model
from hsizoo.models.adapt import adapt
from hsizoo.models.registry import ModelSource, as_model, is_architecture

_CHANCE_MATCHES = 10


def starting_model(
    source: ModelSource,
    scenes: Sequence[Scene],
    masks: Sequence[np.ndarray],
    classes: Classes,
    freeze: bool,
) -> tuple[HSIModel, bool]:
    """A new model with the scenes' bands and classes, and its preprocessing fitted.

    Also returns whether its weights come from another sensor.
    """
    statistics = BandStatistics.of(scenes)
    wavelengths = next((one.wavelengths for one in scenes if one.wavelengths is not None), None)
    refit, other_sensor = True, False
    if is_architecture(source):
        if freeze:
            raise HSIZooError(
                f"{source} has no weights to freeze. Start from a preset or a folder."
            )
        model = create_model(str(source), in_chans=scenes[0].shape[2], num_classes=len(classes))
    elif isinstance(parent := as_model(source), ScaleMix):
        model = parent.rebuilt(in_chans=scenes[0].shape[2], num_classes=len(classes))
        _keep_pretraining(model, parent, scenes, masks)
    else:
        model, changed, summary = adapt(parent, wavelengths, statistics, classes)
        other_sensor = bool(changed and model.history)
        if freeze:
            for key, parameter in model.named_parameters():
                parameter.requires_grad_(key.startswith("head.") or key in changed)
            refit = bool(changed) or not model.preprocess.suits(statistics)
            summary += f" Only the head{' and the band weights' * bool(changed)} will learn."
        if model.history:
            notice(summary)
    if refit:
        model.float().fit_preprocessing(statistics)
    model.float().wavelengths, model.classes = wavelengths, classes
    # A frozen backbone keeps its batch statistics too, unless its input has changed.
    model.train(refit).head.train()
    return model, other_sensor


def _keep_pretraining(
    model: ScaleMix, parent: ScaleMix, scenes: Sequence[Scene], masks: Sequence[np.ndarray]
) -> None:
    """Only the prior carries over, and not to a scene whose labels it has learned from."""
    records = [record for record in parent.trained_on if record.pretraining]
    if parent.classes is not None:
        notice(
            f"From {parent.name}: kept only the pretraining, if any. ScaleMix learns its classes "
            "afresh, so give the earlier scenes too if it should still know them."
        )
    found = (training_mask(records, *pair).sum() for pair in zip(scenes, masks, strict=True))
    if sum(found) > _CHANCE_MATCHES:
        notice(f"{parent.name} was pretrained on this scene, so it is trained from scratch.")
        model.pretraining_withheld = True
    elif records:
        model.prior.copy_(parent.prior)
        model.trained_on = records
        model.history = [entry for entry in parent.history if entry.get("pretraining")]
