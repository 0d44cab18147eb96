"""What `predict` gives for each pixel: its class, its probabilities or the confidence."""

from itertools import count

import numpy as np
import torch
from torch import Tensor

from hsizoo.data.classes import Classes
from hsizoo.errors import HSIZooError
from hsizoo.inference.inputs import trained_classes
from hsizoo.models import HSIModel

UNKNOWN_ID = 254  # far from the ids of classes that the model was not trained on
_UNKNOWN_COLOR = "#303030"


class Output:
    """One kind of map.

    Attributes:
        classes: The model's classes, and with `unknown` one more.
        layers: The names of the float32 values that each pixel gets; none for a map of class ids.
    """

    def __init__(
        self, model: HSIModel, proba: bool = False, confidence: bool = False, unknown: bool = False
    ) -> None:
        if proba + confidence + unknown > 1:
            raise HSIZooError("Choose one of proba, confidence and unknown for each map.")
        self.proba, self.confidence, self.unknown = proba, confidence, unknown
        self.classes = trained_classes(model)
        self.layers = self.classes.names if proba else ("Confidence",) * confidence
        self._ids = self.classes.ids
        self._unknown_id = next(id_ for id_ in count(UNKNOWN_ID) if id_ not in self._ids)
        if unknown:
            if not model.knows_its_classes:
                raise HSIZooError(
                    f"{model.name} cannot tell unknown pixels. A scalemix model from `hsizoo "
                    "train` or `fit` can."
                )
            self.classes |= Classes.of([self._unknown_id], ["Unknown"], [_UNKNOWN_COLOR])

    def blank(self, shape: tuple[int, ...]) -> np.ndarray:
        """A result that is all no-data."""
        if self.layers:
            return np.full((*shape[:2], *[len(self.layers)] * self.proba), np.nan, np.float32)
        return np.full(shape[:2], self.classes.nodata, self.classes.dtype)

    def values(self, model: HSIModel, features: Tensor) -> Tensor:
        """The result for (n, features) from `forward_tile`."""
        logits = model.forward_head(features)
        if self.proba:
            return logits.softmax(dim=1)
        if self.confidence:
            top = logits.softmax(dim=1).amax(dim=1)
            return top / (1 + model.strangeness(features) ** 4) if model.knows_its_classes else top
        ids = torch.tensor(self._ids, device=logits.device)[logits.max(dim=1).indices]
        if self.unknown:
            ids.masked_fill_(model.strangeness(features) > 1, self._unknown_id)
        return ids
