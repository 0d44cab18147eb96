"""The job of `hsizoo train`: fit a model, and measure it on labels that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsizoo.data.scene import Scene
from hsizoo.data.splits import Method, split_labels
from hsizoo.errors import HSIZooError
from hsizoo.evaluation.evaluate import evaluate
from hsizoo.inference.predict import predict
from hsizoo.metrics import Report
from hsizoo.models import HSIModel

_HOLD_OUT_TRAIN_SIZE = 0.7

_HOW = {
    "blocks": "in spatial blocks, and tested away from them",
    "random": "drawn at random, and tested on the rest. This is optimistic: test pixels lie "
    "beside training pixels",
}


@dataclass(frozen=True)
class Protocol:
    """How labels are divided between training and testing.

    Attributes:
        train_size: As in `split_labels`. With `None`, a first model is measured on held-out
            labels, and the final one is then fitted on all of them.
        method: As in `split_labels`.
        seed: Of the split.
    """

    train_size: float | None
    method: Method
    seed: int

    def describe(self) -> str:
        size = self.train_size or _HOLD_OUT_TRAIN_SIZE
        amount = f"{size * 100:g}% of each class" if size < 1 else f"{size} labels per class"
        text = f"on {amount}, {_HOW[self.method]}."
        if self.train_size is None:
            return f"A first model was trained {text} The saved one then learned from all labels."
        return f"Trained {text}"

    def run(
        self, fit: Callable[[np.ndarray | None], HSIModel], scene: Scene, device: str
    ) -> tuple[HSIModel, Report]:
        """The final model and the estimate of its accuracy. `fit` trains on a mask."""
        size = _HOLD_OUT_TRAIN_SIZE if self.train_size is None else self.train_size
        split = split_labels(scene, size, method=self.method, seed=self.seed)
        if not split.test.any():
            raise HSIZooError(
                "No label lies far enough from the training blocks to be tested. "
                "Lower --train-size, or take --split random."
            )
        model = fit(split.train)
        prediction = predict(model, scene, device=device)
        report = evaluate(prediction, scene, split.test, model=model, references=True)
        if self.train_size is None:
            model = fit(None)
        model.accuracy = {"protocol": self.describe(), **report.to_dict()}
        return model, report
