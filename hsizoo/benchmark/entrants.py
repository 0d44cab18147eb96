"""The models of a benchmark, from the names that a user gives."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import torch

from hsizoo.data.provenance import TrainingPixels
from hsizoo.devices import seeded
from hsizoo.errors import HSIZooError
from hsizoo.evaluation.references import REFERENCES
from hsizoo.models import Recipe, ScaleMix, create_model
from hsizoo.models.checkpoint import serialised
from hsizoo.models.registry import ModelSource, as_model, is_architecture
from hsizoo.training.fit import choose_recipe


class Entrant:
    """A reference classifier, an architecture with its arguments, or weights to start from.

    Attributes:
        name: The reference's or the architecture's.
        reference: The function that classifies, if it is a reference.
        identity: All that tells its runs from another entrant's, as JSON values.
        is_plain: Whether it is an architecture with its default arguments and recipe.
        seen: The labelled pixels that its weights have been trained on.
    """

    def __init__(self, source: ModelSource, recipe: Recipe | str, epochs: int | None) -> None:
        self.name = str(source)
        self.identity: dict[str, Any] = {"name": self.name}
        self.reference = REFERENCES.get(source) if isinstance(source, str) else None
        self.seen: list[TrainingPixels] = []
        self.is_plain = False
        if self.reference is not None:
            return
        name, *settings = source.split(",") if isinstance(source, str) else [""]
        self._weights = None if is_architecture(name) else as_model(source)
        with torch.random.fork_rng(devices=[]):
            sizes: dict[str, Any] = {"in_chans": 200, "num_classes": 16}  # `fit` replaces them
            model = self._weights or create_model(name, **dict(map(_argument, settings), **sizes))
            defaults = (self._weights or create_model(name, False, **sizes)).model_args
        self.name, self.recipe = model.architecture, choose_recipe(model, recipe, epochs)
        self._arguments = _changes(model.model_args, defaults)
        recipe_changes = _changes(asdict(self.recipe), asdict(Recipe()))
        self.identity = {"name": self.name, "arguments": self._arguments, "recipe": recipe_changes}
        self.is_plain = not (self._weights or self._arguments) and self.recipe == model.recipe
        if self._weights is not None:
            state = hashlib.sha256(serialised(model.state_dict())).hexdigest()
            self.identity |= {"weights": state, "arguments": model.model_args}
            if not isinstance(model, ScaleMix):  # of which `fit` keeps nothing that saw the scene
                self.seen = model.trained_on

    def start(self, bands: int, seed: int) -> ModelSource:
        """What `fit` gets."""
        if self._weights is not None or not self._arguments:
            return self._weights or self.name
        with seeded(seed, torch.device("cpu")):
            return create_model(self.name, in_chans=bands, num_classes=2, **self._arguments)


def _argument(setting: str) -> tuple[str, Any]:
    """From `patch_size=5`, `encoder=None` or `attention=dbam`."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise HSIZooError(f"A model's argument is written as name=value, unlike {setting!r}.")
    try:
        return key, json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return key, text


def _changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if (key, value) not in defaults.items()}
