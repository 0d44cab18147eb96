"""One split of one scene, on which each entrant runs once."""

import hashlib
import json
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hsizoo.atomic import staged
from hsizoo.benchmark.entrants import Entrant
from hsizoo.benchmark.protocols import Splitter
from hsizoo.benchmark.results import Result
from hsizoo.data.scene import Scene
from hsizoo.data.splits import Split
from hsizoo.devices import Device, pick_device
from hsizoo.errors import HSIZooError, reading
from hsizoo.evaluation.evaluate import evaluate
from hsizoo.evaluation.references import Trial
from hsizoo.inference.classifier import classify_pixels
from hsizoo.models import save_model
from hsizoo.training.fit import fit


@dataclass(frozen=True, eq=False)
class StoredTrial:
    """A run's files are named after all that determines it, so it never stands in for another.

    Attributes:
        folder: Where the scene's runs are kept.
        name: The scene's.
        splitter: The scene and its protocol.
        split: The pixels of this seed.
        seed: Of the training.
        device: Where to compute, on the machine that does.
        keep_weights: Save each model beside its result.
    """

    folder: Path
    name: str
    splitter: Splitter
    split: Split
    seed: int
    device: Device
    keep_weights: bool

    @property
    def scene(self) -> Scene:
        return self.splitter.scene

    @cached_property
    def _used(self) -> np.ndarray:
        return self.split.train | self.split.test

    @cached_property
    def _content(self) -> bytes:
        scene = self.scene
        bands = (
            scene.usable_bands,
            np.empty(0) if scene.wavelengths is None else scene.wavelengths,
        )
        digest = hashlib.sha256(json.dumps(scene.class_names).encode())
        for values in (scene.sample_spectra, *bands, scene.truth.values, *self.split):
            digest.update(np.ascontiguousarray(values).data)
        return digest.digest()

    def path(self, entrant: Entrant, suffix: str) -> Path:
        identity = json.dumps(entrant.identity, sort_keys=True, default=str).encode()
        digest = hashlib.sha256(self._content + identity).hexdigest()[:12]
        return self.folder / f"{entrant.name}-seed{self.seed}-{digest}{suffix}"

    def is_done(self, entrant: Entrant) -> bool:
        wanted = [".json"] + [""] * (self.keep_weights and entrant.reference is None)
        return all(self.path(entrant, suffix).exists() for suffix in wanted)

    def result(self, label: str, entrant: Entrant) -> Result:
        return replace(Result.read(self.path(entrant, ".json")), model=label, scene=self.name)

    def map(self, entrant: Entrant) -> np.ndarray | None:
        """The classes of the training and test pixels, unless their file has been removed."""
        if not (path := self.path(entrant, ".npz")).exists():
            return None
        with reading(path), np.load(path) as stored:
            return self._on_grid(stored["classes"])

    def _on_grid(self, ids: np.ndarray) -> np.ndarray:
        values = np.ma.masked_all(self._used.shape, np.int32)
        values[self._used] = ids
        return values

    def run(self, label: str, entrant: Entrant) -> None:
        """Fit, test and store."""
        prediction, result = (self._model if entrant.reference is None else self._reference)(
            entrant
        )
        with staged(self.folder) as scratch:
            ids = prediction[self._used].astype(np.uint16)
            np.savez_compressed(scratch / self.path(entrant, ".npz").name, classes=ids)
            text = Result(label, self.name, self.seed, entrant=entrant.identity, **result).dumps()
            (scratch / self.path(entrant, ".json").name).write_text(text, encoding="utf-8")
        shutil.rmtree(self.path(entrant, ".unfinished"), ignore_errors=True)

    def _reference(self, entrant: Entrant) -> tuple[np.ndarray, dict[str, Any]]:
        start, trial = (
            time.perf_counter(),
            Trial(self.scene, self.scene.truth, self.split.train, self._used),
        )
        guesses = entrant.reference and entrant.reference([trial])
        if not guesses:
            raise HSIZooError("The training pixels need at least two classes.")
        seconds, prediction = time.perf_counter() - start, self._on_grid(guesses[0])
        return prediction, {
            "accuracy": evaluate(prediction, self.scene, self.split.test).to_dict(),
            "train_accuracy": None,
            "parameters": None,
            "fit_seconds": seconds,
            "test_seconds": None,
            "setup": {},
        }

    def _model(self, entrant: Entrant) -> tuple[np.ndarray, dict[str, Any]]:
        scene, (train, test), resume = self.scene, self.split, self.path(entrant, ".unfinished")
        resumed, start = any(resume.glob("*.safetensors")), time.perf_counter()
        options: dict[str, Any] = {"seed": self.seed, "device": self.device, "resume": resume}
        model = fit(
            entrant.start(scene.shape[2], self.seed), scene, train, recipe=entrant.recipe, **options
        )
        fitted = time.perf_counter()
        prediction = classify_pixels(model, scene, self._used, self.device)
        tested = time.perf_counter()
        report = evaluate(prediction, scene, test, model=model, references=self.keep_weights)
        if self.keep_weights:
            model.accuracy = {"protocol": self.splitter.describe(), **report.to_dict()}
            if entrant.is_plain and (public := self.splitter.train_arguments()):
                command = f"hsizoo train {public} -m {entrant.name} --seed {self.seed} -o model"
                model.history[-1]["command"] = command
            save_model(model, self.path(entrant, ""), overwrite=True)
        machine = {"device": pick_device(self.device).type, "threads": torch.get_num_threads()}
        return prediction, {
            "accuracy": report.to_dict(),
            "train_accuracy": float(np.mean(prediction[train] == scene.truth.values[train])),
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "fit_seconds": None if resumed else fitted - start,
            "test_seconds": tested - fitted,
            "setup": model.history[-1] | machine,
        }
