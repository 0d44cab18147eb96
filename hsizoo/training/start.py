"""The model that a fit starts from."""

from collections.abc import Sequence

from hsizoo.console import notice
from hsizoo.data.classes import Classes
from hsizoo.data.scene import Scene
from hsizoo.data.statistics import BandStatistics
from hsizoo.errors import HSIZooError
from hsizoo.models import HSIModel, create_model
from hsizoo.models.adapt import adapt
from hsizoo.models.registry import ModelSource, as_model, is_architecture


def starting_model(
    source: ModelSource, scenes: Sequence[Scene], classes: Classes, freeze: bool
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
    else:
        model, changed, summary = adapt(as_model(source), wavelengths, statistics, classes)
        other_sensor = bool(changed and model.history)
        if freeze:
            for key, parameter in model.named_parameters():
                parameter.requires_grad_(key.startswith("head.") or key in changed)
            refit = bool(changed) or not model.preprocess.suits(statistics)
            summary += f" Only the head{' and the band weights' * bool(changed)} will learn."
        if model.history:
            notice(summary)
    if refit:
        model.float().preprocess.fit(statistics)
    model.float().wavelengths, model.classes = wavelengths, classes
    # A frozen backbone keeps its batch statistics too, unless its input has changed.
    model.train(refit).head.train()
    return model, other_sensor
