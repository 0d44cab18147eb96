"""One finished run, and the file that it is kept in."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hsizoo.errors import HSIZooError, reading

FORMAT_VERSION = 1
CONVERGED = 0.99  # accuracy on the training pixels


@dataclass(frozen=True)
class Result:
    """One model on one split.

    Attributes:
        model: Its name in the tables.
        scene: The scene's.
        seed: Of the split and the training.
        accuracy: `Report.to_dict()` on the test pixels.
        train_accuracy: OA on the training pixels, or `None` for a reference classifier.
        parameters: The trainable ones, or `None` likewise.
        fit_seconds: `None` if the fit was resumed. A reference's includes its test.
        test_seconds: For classifying the training and test pixels. `None` for a reference.
        entrant: The architecture's or reference's `name`, and those of its `arguments` and
            `recipe` settings that are not the defaults. For weights, their checksum too.
        setup: The fit's entry in the model's history, the device and the threads.
    """

    model: str
    scene: str
    seed: int
    accuracy: dict[str, Any]
    train_accuracy: float | None
    parameters: int | None
    fit_seconds: float | None
    test_seconds: float | None
    entrant: dict[str, Any]
    setup: dict[str, Any]

    @property
    def cut_short(self) -> bool:
        """Whether training ended before the model fitted 99% of its own training pixels."""
        return self.train_accuracy is not None and self.train_accuracy < CONVERGED

    def dumps(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}) + "\n"

    @classmethod
    def read(cls, path: Path) -> "Result":
        with reading(path):
            stored = json.loads(path.read_bytes())
            if stored.pop("format_version") > FORMAT_VERSION:
                raise HSIZooError(f"{path} was written by a newer hsizoo. Upgrade hsizoo.")
            return cls(**stored)
