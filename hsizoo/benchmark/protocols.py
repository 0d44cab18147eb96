"""The named ways in which a benchmark divides a scene's labels."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hsizoo.console import notice
from hsizoo.data.labels import LabelMap
from hsizoo.data.pool import pooled
from hsizoo.data.scene import Scene
from hsizoo.data.splits import Split, split_labels
from hsizoo.errors import HSIZooError, unknown_name
from hsizoo.evaluation.protocol import Protocol, without_blank_labels

Name = Literal["paper", "count", "blocks"]

_PAPER_SHARES = {"pavia_university": 0.05, "botswana": 0.05}
_SHARE, _COUNT = 0.1, 10
_BUFFER = 12  # keeps training pixels out of even HybridSN's 25 x 25 test windows


@dataclass(frozen=True, eq=False)
class Splitter:
    """One scene under one protocol."""

    scene: Scene
    protocol: Name | Split
    train_size: float | None

    def __post_init__(self) -> None:
        if isinstance(self.protocol, Split):
            if self.train_size is not None:
                raise HSIZooError("Given training pixels leave no train_size to choose.")
        elif self.protocol not in get_args(Name):
            raise unknown_name("protocol", self.protocol, get_args(Name))
        elif self.protocol == "count" and not isinstance(self._size, int):
            raise HSIZooError(f"The protocol 'count' takes a whole number, not {self._size}.")

    @property
    def name(self) -> str:
        """For file names."""
        if isinstance(self.protocol, Split):
            return "given"
        return self.protocol + f"-{self.train_size}" * (self.train_size is not None)

    @property
    def _size(self) -> float:
        if self.train_size is not None:
            return self.train_size
        share = _PAPER_SHARES.get(self.scene.dataset or "", _SHARE)
        return _COUNT if self.protocol == "count" else share

    @property
    def _method(self) -> Literal["blocks", "random"]:
        return "blocks" if self.protocol == "blocks" else "random"

    def describe(self) -> str:
        if isinstance(self.protocol, Split):
            return "Trained and tested on given pixels."
        gap = f" Test pixels are over {_BUFFER} pixels from training pixels."
        return Protocol(self._size, self._method, 0).describe() + gap * (self._method == "blocks")

    def train_arguments(self) -> str | None:
        """What makes `hsizoo train` split alike, for a public data set with its own labels."""
        if (
            not self.scene.dataset
            or self.scene.truth.files
            or self.protocol not in ("paper", "count")
        ):
            return None
        return f"{self.scene.dataset} --train-size {self._size} --split random"

    def split(self, seed: int) -> Split:
        scene = without_blank_labels(self.scene)
        if not isinstance(self.protocol, Split):
            return split_labels(scene, self._size, method=self._method, seed=seed, buffer=_BUFFER)
        train, test = map(scene.truth.within, self.protocol, Split._fields)
        if shared := int((train & test).sum()):
            raise HSIZooError(f"{shared:,} pixels are given for both training and testing.")
        return Split(train, test)


def join_labels(scene: Scene, test: LabelMap) -> tuple[Scene, Split]:
    """A scene's labels as the training pixels, joined with a map of test labels."""
    train, test = (one.truth for one in pooled([scene, scene.with_labels(test)]))
    classes = test.classes | train.classes
    if lacking := [
        name for id_, name in test.classes.name_of.items() if id_ not in train.classes.ids
    ]:
        notice(
            f"The training labels have no class {', '.join(map(repr, lacking))}. Those test labels "
            "count as errors."
        )
    values = np.where(train.labelled, train.values, test.values)
    values = np.ma.masked_where(~(train.labelled | test.labelled), values)
    joined = LabelMap(values, names=classes.name_of, colors=classes.color_of, unlabelled=[])
    joined.files = train.files + test.files
    return scene.with_labels(joined), Split(train.labelled, test.labelled)
