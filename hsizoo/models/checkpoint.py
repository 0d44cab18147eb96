"""The checkpoint folder: config.json, model.safetensors and a model card. Never a pickle."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from hsizoo import __version__
from hsizoo.atomic import staged
from hsizoo.data.classes import Classes
from hsizoo.data.provenance import TrainingPixels
from hsizoo.errors import HSIZooError
from hsizoo.models.base import HSIModel
from hsizoo.models.budget import Budget
from hsizoo.models.card import model_card

FORMAT_VERSION = 1
CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"


def save_model(model: HSIModel, directory: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a model's config, weights and card into a folder, all or nothing.

    Args:
        model: A model of a registered architecture.
        directory: The folder, which is created if need be.
        overwrite: Replace an earlier model there.
    """
    folder = Path(directory).expanduser()
    check_destination(folder, (CONFIG, WEIGHTS, CARD), overwrite)
    with staged(folder) as scratch:
        write_checkpoint(model, scratch)


def check_destination(folder: Path, names: tuple[str, ...], overwrite: bool) -> None:
    """Refuse to replace an earlier model unless told to, and anybody else's files at all."""
    if folder.exists() and not folder.is_dir():
        raise HSIZooError(f"{folder} is a file, and a model is saved as a folder.")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not (folder / WEIGHTS).exists():
        raise HSIZooError(f"{folder} holds a {taken[0]} but no model. Choose another folder.")
    if taken and not overwrite:
        raise HSIZooError(
            f"{folder} already holds a model. Choose another folder, or replace it with "
            "--overwrite (overwrite=True)."
        )


def write_checkpoint(
    model: HSIModel, folder: Path, address: str | None = None, sensor: str | None = None
) -> None:
    """Write the three files straight into an existing folder. The rest is for `model_card`."""
    if "architecture" not in vars(type(model)):
        raise HSIZooError(
            f"{type(model).__name__} could not be loaded again. Decorate it with @register_model."
        )
    trained_on = json.dumps([record.to_json() for record in model.trained_on])
    weights = serialised(model.state_dict(), {"trained_on": trained_on})
    config = {
        "architecture": model.architecture,
        "num_classes": model.num_classes,
        "num_features": model.num_features,
        "model_args": model.model_args,
        "pretrained_cfg": model.pretrained_cfg,
        "hsizoo": {
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "classes": None if model.classes is None else model.classes.rows(),
            "wavelengths": None if model.wavelengths is None else list(model.wavelengths),
            "history": model.history,
            "accuracy": model.accuracy,
        },
    }
    (folder / WEIGHTS).write_bytes(weights)
    text = json.dumps(config, indent=2, ensure_ascii=False, default=np.generic.item)
    (folder / CONFIG).write_text(text + "\n", encoding="utf-8")
    (folder / CARD).write_text(model_card(model, address, sensor), encoding="utf-8")


def serialised(state: dict[str, torch.Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Tensors of any device and layout, shared or not, as the bytes of a safetensors file."""
    plain = torch.contiguous_format
    copies = {key: value.to("cpu", memory_format=plain, copy=True) for key, value in state.items()}
    return safetensors.torch.save(copies, metadata)


def read_config(folder: Path, origin: object) -> dict[str, Any]:
    """A folder's config, if it is ours and of a format that we read. Errors name `origin`."""
    with _damage(origin):
        config = json.loads(_part(folder, CONFIG).read_bytes())
        if "hsizoo" not in config:
            raise HSIZooError(f"{origin} holds a model that was not saved by hsizoo.")
        if (version := config["hsizoo"]["format_version"]) > FORMAT_VERSION:
            raise HSIZooError(
                f"{origin} has checkpoint format {version}, and this hsizoo reads up to "
                f"{FORMAT_VERSION}. Upgrade hsizoo."
            )
        return config | {
            "architecture": str(config["architecture"]),
            "model_args": dict(config["model_args"]),
        }


def restore(
    build: Callable[[], HSIModel], folder: Path, config: dict[str, Any], origin: object
) -> HSIModel:
    """Build a model, and load its weights, strictly, with all that was saved with them."""
    budget = Budget(_part(folder, WEIGHTS).stat().st_size, origin)
    with budget, torch.random.fork_rng(devices=[]):  # the user's random numbers are left alone
        model = build()
    with _damage(origin):
        stored = config["hsizoo"]
        with (folder / WEIGHTS).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != stored["weights_sha256"]:
                raise ValueError(f"{WEIGHTS} does not match its checksum")
        with safetensors.safe_open(folder / WEIGHTS, "pt") as weights:
            state = {key: weights.get_tensor(key) for key in weights.keys()}  # noqa: SIM118
            records = json.loads(weights.metadata()["trained_on"])
        if misfits := differing_tensors(state, model.state_dict()):
            raise ValueError(f"{CONFIG} and {WEIGHTS} disagree about {misfits[0]}")
        model.load_state_dict(state)
        model.trained_on = [TrainingPixels.from_json(record) for record in records]
        model.history, model.accuracy = list(stored["history"]), stored["accuracy"]
        if stored["wavelengths"] is not None:
            model.wavelengths = np.array(stored["wavelengths"], float).reshape(model.in_chans)
        if stored["classes"] is not None:
            model.classes = Classes.from_rows(stored["classes"])
            if model.classes.rows() != stored["classes"] or len(model.classes) != model.num_classes:
                raise ValueError(f"it must list {model.num_classes} classes, by ascending id")
    return model


def _part(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise HSIZooError(f"{folder} is not a whole model folder: it has no {name}.")
    return folder / name


def differing_tensors(one: dict[str, torch.Tensor], other: dict[str, torch.Tensor]) -> list[str]:
    """The keys that only one state has, or that differ in shape."""
    shapes = ({(key, value.shape) for key, value in state.items()} for state in (one, other))
    return sorted({key for key, _ in set.symmetric_difference(*shapes)})


@contextmanager
def _damage(origin: object) -> Iterator[None]:
    """Turn whatever a damaged checkpoint raises into one line."""
    try:
        yield
    except HSIZooError:
        raise
    except (KeyError, TypeError, ValueError, zlib.error, safetensors.SafetensorError) as error:
        cause = f"{CONFIG} lacks {error}" if isinstance(error, KeyError) else error
        raise HSIZooError(
            f"The checkpoint in {origin} is damaged ({cause}). Copy or train it again."
        ) from error
