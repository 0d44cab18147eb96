"""Carrying a model's weights over to other bands and classes."""

import copy

from torch import Tensor

from hsizoo.console import notice
from hsizoo.errors import check_count
from hsizoo.models.base import HSIModel


def resize(
    model: HSIModel, in_chans: int | None = None, num_classes: int | None = None
) -> HSIModel:
    """A copy of `model` with other counts. What depends on a changed count is made afresh."""
    in_chans = model.in_chans if in_chans is None else in_chans
    num_classes = model.num_classes if num_classes is None else num_classes
    check_count("in_chans", in_chans)
    check_count("num_classes", num_classes, minimum=0)
    return transfer(
        model,
        in_chans,
        num_classes,
        keep_bands=in_chans == model.in_chans,
        keep_head=num_classes == model.num_classes,
    )


def transfer(
    model: HSIModel, in_chans: int, num_classes: int, *, keep_bands: bool, keep_head: bool
) -> HSIModel:
    """A copy of `model` on the CPU, with its band-dependent weights or its head made afresh."""
    if keep_bands:
        result = copy.deepcopy(model).cpu()
    else:
        result = model.rebuilt(in_chans=in_chans).train(model.training)
        result.inherit(model)
        fresh, dependent = result.state_dict(), _band_dependent(model, result.state_dict())
        kept = {key: value for key, value in model.state_dict().items() if key not in dependent}
        result.load_state_dict(fresh | kept)
    if not keep_head:
        result.reset_classifier(num_classes)
    if model.history and not (keep_bands and keep_head):
        reset = [] if keep_bands else [f"the weights that depend on its {model.in_chans} bands"]
        reset += [] if keep_head else ["its head"]
        notice(f"{model.name}: reset {' and '.join(reset)}; kept the rest.")
    return result


def _band_dependent(model: HSIModel, resized: dict[str, Tensor]) -> set[str]:
    """The keys of the tensors whose shape follows the number of bands."""
    wider = model.rebuilt(in_chans=model.in_chans + 1).state_dict()
    return {
        key
        for key, value in model.state_dict().items()
        if not value.shape == wider[key].shape == resized[key].shape
    }
