"""Accuracy figures from a confusion matrix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hsizoo.data.classes import Classes
from hsizoo.text import printable


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The accuracy of a map. All figures are fractions; `print(report)` shows them in percent.

    Attributes:
        classes: The classes of the matrix's rows and columns.
        confusion: Pixel counts, with the true class by row and the predicted class by column.
        unclassified: For each true class, the test pixels that the map left blank although the
            scene has data there. They count as errors.
        left_out: How many labelled pixels were not scored because the model was trained on them.
        no_data: How many were not scored because the cube has no data there.
        references: Reports of simple classifiers with the same training and test pixels, by name.
    """

    classes: Classes
    confusion: np.ndarray
    unclassified: np.ndarray
    left_out: int = 0
    no_data: int = 0
    references: dict[str, "Report"] = field(default_factory=dict)

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray, classes: Classes) -> "Report":
        """Score two flat arrays of ids. A prediction that is not in `classes` is a blank."""
        ids, count = np.array(classes.ids), len(classes)
        columns = np.where(np.isin(predicted, ids), np.searchsorted(ids, predicted), count)
        cells = np.searchsorted(ids, truth) * (count + 1) + columns
        table = np.bincount(cells, minlength=count * (count + 1)).reshape(count, count + 1)
        return cls(classes, table[:, :count], table[:, count])

    @property
    def support(self) -> np.ndarray:
        """The number of test pixels of each class."""
        return self.confusion.sum(axis=1) + self.unclassified

    @property
    def pixels(self) -> int:
        """The number of test pixels."""
        return int(self.support.sum())

    @property
    def oa(self) -> float:
        """Overall accuracy: the share of test pixels that are right."""
        return float(self.confusion.trace() / self.pixels)

    @property
    def per_class(self) -> dict[int, float]:
        """Recall by class id, for the classes that have test pixels."""
        rows = zip(self.classes.ids, self.confusion.diagonal(), self.support, strict=True)
        return {id_: float(right / total) for id_, right, total in rows if total}

    @property
    def aa(self) -> float:
        """Average accuracy: the mean of `per_class`."""
        return float(np.mean(list(self.per_class.values())))

    @property
    def kappa(self) -> float:
        """Cohen's kappa. It is undefined, NaN, when truth and map are all of one class."""
        chance = float((self.support / self.pixels) @ (self.confusion.sum(axis=0) / self.pixels))
        return (self.oa - chance) / (1 - chance) if chance < 1 else float("nan")

    @property
    def untested(self) -> list[str]:
        """The names of the classes without test pixels."""
        return [name for name, n in zip(self.classes.names, self.support, strict=True) if not n]

    def headline(self) -> dict[str, float | None]:
        """OA, AA and kappa for JSON, which has no NaN."""
        return {"oa": self.oa, "aa": self.aa, "kappa": None if np.isnan(self.kappa) else self.kappa}

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values for JSON."""
        recall = self.per_class
        return {
            **self.headline(),
            "pixels": self.pixels,
            "left_out": self.left_out,
            "no_data": self.no_data,
            "unclassified": int(self.unclassified.sum()),
            "per_class": [
                {"id": id_, "name": name, "pixels": int(total), "accuracy": recall.get(id_)}
                for (id_, name), total in zip(
                    self.classes.name_of.items(), self.support, strict=True
                )
            ],
            "untested": self.untested,
            "confusion": self.confusion.tolist(),
            "references": {name: other.headline() for name, other in self.references.items()},
        }

    def summary(self) -> str:
        """OA, AA and kappa on one line."""
        return f"OA {self.oa:7.2%}   AA {self.aa:7.2%}   kappa {self.kappa:.4f}"

    def __repr__(self) -> str:
        return f"<Report {' '.join(self.summary().split())}, {self.pixels:,} pixels>"

    def __str__(self) -> str:
        recall = self.per_class
        lines = ["   Id    Pixels  Accuracy  Class"]
        for (id_, name), total in zip(self.classes.name_of.items(), self.support, strict=True):
            accuracy = f"{recall[id_]:.2%}" if total else "-"
            lines.append(f"{id_:5}{total:10,}{accuracy:>10}  {printable(name)}")
        scope = f"Scored on {self.pixels:,} labelled pixels"
        if self.left_out:
            scope += f", leaving out {self.left_out:,} that the model was trained on"
        lines += ["", scope + "."]
        if blank := self.unclassified.sum():
            lines.append(f"{blank:,} of them have no class in the map, and count as errors.")
        if self.no_data:
            lines.append(f"{self.no_data:,} more lie on no-data, and are not scored.")
        if self.untested:
            lines.append(f"Not tested, for lack of pixels: {printable(', '.join(self.untested))}.")
        lines.append(self.summary())
        lines += [f"{other.summary()}   {name}" for name, other in self.references.items()]
        return "\n".join(lines)
