"""`fit`: from a model and labelled scenes to a trained model."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from hsizoo.console import notice
from hsizoo.data.classes import Classes
from hsizoo.data.pool import pooled
from hsizoo.data.provenance import TrainingPixels
from hsizoo.data.scene import Scene
from hsizoo.devices import Device, pick_device, seeded
from hsizoo.errors import HSIZooError, check_count, unknown_name
from hsizoo.models import HSIModel, PatchModel, Recipe, ScaleMix
from hsizoo.models.registry import ModelSource
from hsizoo.training.loop import Run
from hsizoo.training.patch import train_patch_model
from hsizoo.training.scalemix.student import train_scalemix
from hsizoo.training.start import starting_model


def fit(
    model: ModelSource,
    scene: Scene | Sequence[Scene],
    train: ArrayLike | Sequence[ArrayLike | None] | None = None,
    *,
    epochs: int | None = None,
    seed: int = 0,
    device: Device = "auto",
    recipe: Recipe | Literal["fast", "authors"] = "fast",
    freeze: bool = False,
    resume: str | PathLike[str] | None = None,
) -> HSIModel:
    """Train a model on a scene's labels, and return it on the CPU in evaluation mode.

    The model is adapted to the scene's bands and classes. Its preprocessing is fitted on a sample
    of all pixels, without their labels. Training has a fixed length and keeps the last weights,
    so no test pixel can choose an epoch.

    Args:
        model: An architecture's name, to train from scratch; or a preset, a folder or a model, to
            start from its weights. A model passed in is left untouched.
        scene: A scene with labels, or several from one sensor.
        train: A boolean map of the pixels to learn from, or one for each scene. By default, all
            labelled pixels. Labels outside it have no influence.
        epochs: Passes over the labels; for ScaleMix, over those and a sample of other pixels. By
            default the recipe sets the length.
        seed: On one machine's CPU, the same seed gives exactly the same weights.
        device: `"auto"` takes CUDA, MPS or the CPU, whichever comes first.
        recipe: `"fast"` is the architecture's `recipe`, and `"authors"` its `authors_recipe`, which
            can take days on a CPU. Or settings of your own.
        freeze: Train only the head, and the band-dependent weights if the bands differ.
        resume: A folder to save the run's state in as it goes. The same call goes on from there
            after an interruption, and ends with the same weights. Delete it when you are done.

    Example:
        ```python
        split = split_labels(scene, 0.1)
        model = fit("dbaie", scene, split.train)
        ```
    """
    check_count("seed", seed, minimum=0)
    if epochs is not None:
        check_count("epochs", epochs)
    target = pick_device(device)
    scenes, masks = _training_masks(scene, train)
    classes = _classes(scenes, masks)
    labels = sum(int(mask.sum()) for mask in masks)
    with seeded(seed, target), torch.enable_grad():
        fitted, other_sensor = starting_model(model, scenes, masks, classes, freeze)
        recipe = choose_recipe(fitted, recipe, epochs)
        if other_sensor:
            recipe = replace(recipe, learning_rate=recipe.transfer_boost * recipe.learning_rate)
        folder = Path(resume).expanduser() if resume else None
        run = Run(f"Training {fitted.architecture}", recipe, target, folder)
        summary = _train(fitted, scenes, masks, run)
    if freeze:
        fitted.requires_grad_(True)
    fitted.name, fitted.accuracy = fitted.architecture, None
    fitted.history.append({"labels": labels, **summary, "seed": int(seed)})
    fitted.trained_on += map(TrainingPixels.record, scenes, masks)
    return fitted


def choose_recipe(model: HSIModel, recipe: Recipe | str, epochs: int | None) -> Recipe:
    """The settings that `fit`'s arguments stand for."""
    if not isinstance(recipe, Recipe):
        named = {"fast": model.recipe, "authors": model.authors_recipe or model.recipe}
        if recipe not in named:
            raise unknown_name("recipe", str(recipe), named)
        recipe = named[recipe]
    return recipe if epochs is None else replace(recipe, epochs=epochs)


def _train(
    model: HSIModel, scenes: list[Scene], masks: list[np.ndarray], run: Run
) -> dict[str, Any]:
    if isinstance(model, PatchModel):
        return train_patch_model(model, scenes, masks, run)
    if isinstance(model, ScaleMix):
        return train_scalemix(model, scenes, masks, run)
    raise HSIZooError(f"fit trains a PatchModel or a ScaleMix, and {model.name} is neither.")


def _training_masks(scene: Any, train: Any) -> tuple[list[Scene], list[np.ndarray]]:
    """The scenes that have pixels to learn from, and the map of those in each."""
    if not isinstance(scene, list | tuple):
        scene, train = [scene], [train]
    elif train is None:
        train = [None] * len(scene)
    elif len(scene) == 1 and np.ndim(train) == 2:
        train = [train]
    if not all(isinstance(one, Scene) for one in scene):
        raise HSIZooError(
            "fit takes a Scene, from Scene(cube, labels), load_scene or load_dataset."
        )
    if len(train) != len(scene):
        raise HSIZooError(f"Give a list of {len(scene)} training masks, one for each scene.")
    scene = pooled(scene)
    wanted = [one.truth.within(mask, "train") for one, mask in zip(scene, train, strict=True)]
    masks = [one.with_data(mask) for one, mask in zip(scene, wanted, strict=True)]
    if lost := sum(int(a.sum() - b.sum()) for a, b in zip(wanted, masks, strict=True)):
        notice(f"{lost:,} labelled pixels have no data, and are left out.")
    useful = [number for number, mask in enumerate(masks) if mask.any()]
    return [scene[number] for number in useful], [masks[number] for number in useful]


def _classes(scenes: list[Scene], masks: list[np.ndarray]) -> Classes:
    classes = Classes.of([])
    for scene, mask in zip(scenes, masks, strict=True):
        classes |= scene.classes.select(np.unique(scene.truth.values[mask]))
    if len(classes) < 2:
        raise HSIZooError(
            f"Training needs labels of at least two classes, but the training pixels have "
            f"{len(classes)}."
        )
    return classes
