"""A map of class ids, and masks over it."""

from collections.abc import Collection
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hsizoo.data.classes import Classes, PerClass
from hsizoo.data.tiles import Tile
from hsizoo.errors import HSIZooError


def no_label_values(unlabelled: ArrayLike, zero_is_class: bool) -> list[float]:
    """All values that mean "no label", from the two options that users have."""
    return [*np.ravel(unlabelled).tolist(), *([] if zero_is_class else [0])]


class LabelMap:
    """Class ids on a grid.

    Args:
        values: (rows, columns) of whole numbers. NaN and masked entries have no label.
        names: Class names: a dict by id, or one name per class in ascending order of id.
        colors: `#rrggbb` colours, given like `names`.
        unlabelled: The values that mean "no label". Leave 0 out to make it a class.

    Attributes:
        values: The ids, with `classes.nodata` wherever there is no label.
        labelled: A boolean map of the pixels that have a label.
        classes: The classes that occur.
        by_name: Whether the file had only class names, so that the ids mean nothing to the user.
        files: The files that it was read from.
        notes: What was inferred rather than read.
    """

    def __init__(
        self,
        values: ArrayLike,
        *,
        names: PerClass | None = None,
        colors: PerClass | None = None,
        unlabelled: Collection[float] = (0,),
    ) -> None:
        raw = np.asarray(values)
        if raw.ndim != 2 or raw.dtype.kind not in "buif":
            raise HSIZooError(
                "Labels must be a (rows, columns) array of class ids, but these are "
                f"{raw.dtype} of shape {raw.shape}."
            )
        self.labelled = ~(np.ma.getmaskarray(np.asanyarray(values)) | np.isnan(raw))
        for value in unlabelled:
            self.labelled &= raw != value
        ids = np.unique(raw[self.labelled]).astype(float)
        if (odd := ids[np.isinf(ids) | (ids != np.floor(ids))]).size:
            raise HSIZooError(
                f"Class ids must be whole numbers, but the labels hold {odd[0]:g}. If they were "
                "resampled, do that again with nearest neighbour."
            )
        self.classes = Classes.of(ids, names, colors)
        self.values = np.full(raw.shape, self.classes.nodata, self.classes.dtype)
        self.values[self.labelled] = raw[self.labelled]
        self.values.flags.writeable = False  # an edit would not reach `labelled` and `classes`
        self.by_name = False
        self.files: tuple[Path, ...] = ()
        self.notes: list[str] = []

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns)."""
        return self.values.shape

    def matched_to(self, known: Classes) -> "LabelMap":
        """The same labels, with each class that `known` has by name under the id it has there.

        Two files with class names need not number them alike.
        """
        own = self.classes
        new = {
            id_: known.ids[known.names.index(name)]
            for id_, name in own.name_of.items()
            if known.names.count(name) == own.names.count(name) == 1
        }
        taken = set(known.ids) if self.by_name else set(new.values())
        free = (id_ for id_ in count(1) if id_ not in {*known.ids, *own.ids})
        new = {id_: next(free) if id_ in taken else id_ for id_ in own.ids if id_ not in new} | new
        if all(old == id_ for old, id_ in new.items()):
            return self
        table = np.full(np.iinfo(own.dtype).max + 1, -1, np.int32)
        table[list(new)] = list(new.values())
        names = {new[id_]: name for id_, name in own.name_of.items()}
        colors = {} if self.by_name else {new[id_]: color for id_, color in own.color_of.items()}
        labels = LabelMap(table[self.values], names=names, colors=colors, unlabelled=[-1])
        labels.by_name, labels.files = self.by_name, self.files
        return labels

    def only(self, part: Tile | np.ndarray) -> "LabelMap":
        """The labels of a tile, or those under a boolean map."""
        values = np.ma.masked_array(self.values, ~self.labelled)
        values = values[part] if isinstance(part, Tile) else np.ma.masked_where(~part, values)
        labels = LabelMap(
            values, names=self.classes.name_of, colors=self.classes.color_of, unlabelled=[]
        )
        labels.by_name = self.by_name
        return labels

    def within(self, mask: ArrayLike | None, role: str) -> np.ndarray:
        """The labelled pixels inside a boolean mask, or all of them for `None`."""
        if mask is None:
            return self.labelled.copy()
        mask = np.asarray(mask)
        if mask.shape != self.shape:
            raise HSIZooError(
                f"The {role} mask has shape {mask.shape}, but the labels have shape {self.shape}."
            )
        if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
            raise HSIZooError(
                f"The {role} mask must be boolean. For a map of class ids, pass `{role} > 0`."
            )
        return self.labelled & mask.astype(bool)


def read_prediction(
    prediction: ArrayLike, known: Classes, shape: tuple[int, ...] | None = None
) -> LabelMap:
    """A predicted map of the `known` classes, and any others, that must fit a scene's shape."""
    values = np.asanyarray(prediction)
    if values.ndim == 3:
        raise HSIZooError(
            f"The prediction has shape {values.shape}. Give a map of class ids, not probabilities."
        )
    blank = {0}
    if 0 in known.ids:
        blank = {255, 65535} - set(known.ids)
    labels = LabelMap(values, names=known.name_of, colors=known.color_of, unlabelled=blank)
    if shape is not None and labels.shape != shape[:2]:
        raise HSIZooError(f"The map has shape {labels.shape}, but the scene has {shape[:2]}.")
    return labels
