"""The classes of a label map or a model: ids, names and colours."""

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hsizoo.errors import HSIZooError

MAX_CLASSES = 1000
MAX_CLASS_ID = 65534  # a 16-bit map keeps one value for no-data

_PALETTE = (
    "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #f2e033 #17becf #9ede73 "
    "#aec7e8 #ffbb78 #393b79 #0b5d3b #ff9896 #7f7f7f #c5b0d5 #8c8c1c #7b1450 #c49c94"
).split()

PerClass = Mapping[int, str] | Sequence[str]


@dataclass(frozen=True)
class Classes:
    """A class table, in ascending order of id. A model's k-th logit is the class `ids[k]`.

    Attributes:
        ids: The user's own class ids.
        names: A name for each id.
        colors: A `#rrggbb` colour for each id.
    """

    ids: tuple[int, ...]
    names: tuple[str, ...]
    colors: tuple[str, ...]

    @classmethod
    def of(
        cls, ids: Iterable[int], names: PerClass | None = None, colors: PerClass | None = None
    ) -> "Classes":
        """The table for `ids`. A class without a name or a colour gets one from its id."""
        ids = sorted(int(id_) for id_ in ids)
        if len(ids) > MAX_CLASSES:
            raise HSIZooError(
                f"The labels hold {len(ids):,} different values, and the limit is "
                f"{MAX_CLASSES:,} classes. Check that these are the labels."
            )
        if ids and not 0 <= ids[0] <= ids[-1] <= MAX_CLASS_ID:
            raise HSIZooError(
                f"Class ids must lie between 0 and {MAX_CLASS_ID}, but these run from {ids[0]} to "
                f"{ids[-1]}. If a value means 'no label', list it as unlabelled."
            )
        named, coloured = _by_id(ids, names, "names"), _by_id(ids, colors, "colours")
        if odd := [c for c in coloured.values() if not re.fullmatch("#[0-9a-fA-F]{6}", c)]:
            raise HSIZooError(f"A class colour is written as #rrggbb, unlike {odd[0]!r}.")
        return cls(
            tuple(ids),
            tuple(named.get(id_, f"Class {id_}") for id_ in ids),
            tuple(coloured.get(id_) or _default_color(id_) for id_ in ids),
        )

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]]) -> "Classes":
        """The inverse of `rows`."""
        names, colors = ({row["id"]: row[key] for row in rows} for key in ("name", "color"))
        return cls.of(names, names, colors)

    def rows(self) -> list[dict[str, Any]]:
        """One JSON object per class."""
        return [
            {"id": id_, "name": name, "color": color}
            for id_, name, color in zip(self.ids, self.names, self.colors, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def name_of(self) -> dict[int, str]:
        """Names by id."""
        return dict(zip(self.ids, self.names, strict=True))

    @property
    def named(self) -> dict[int, str]:
        """Names by id, without those that were made from the id."""
        return {id_: name for id_, name in self.name_of.items() if name != f"Class {id_}"}

    @property
    def color_of(self) -> dict[int, str]:
        """Colours by id."""
        return dict(zip(self.ids, self.colors, strict=True))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The smallest type for a map of these classes."""
        return np.dtype(np.uint8 if max(self.ids, default=0) < 255 else np.uint16)

    @property
    def nodata(self) -> int:
        """A map's value where there is no class: 0, or the type's maximum when 0 is a class."""
        return int(np.iinfo(self.dtype).max) if 0 in self.ids else 0

    def select(self, ids: Iterable[int]) -> "Classes":
        """The table for `ids`, with the names and colours that this one knows."""
        return Classes.of(ids, self.name_of, self.color_of)

    def __or__(self, other: "Classes") -> "Classes":
        """Both tables' classes. Where both have an id, the right one names and colours it."""
        names = other.name_of | self.name_of | other.named
        return Classes.of(names, names, self.color_of | other.color_of)


def _by_id(ids: list[int], values: PerClass | None, what: str) -> dict[int, str]:
    if values is None:
        return {}
    if isinstance(values, Mapping):
        return {int(id_): str(value) for id_, value in values.items()}
    if len(values) == len(ids):
        return {id_: str(value) for id_, value in zip(ids, values, strict=True)}
    raise HSIZooError(
        f"There are {len(values)} class {what} for {len(ids)} classes. Give one per class, with "
        "none for unlabelled pixels, or a dict keyed by class id."
    )


def _default_color(id_: int) -> str:
    if 1 <= id_ <= len(_PALETTE):
        return _PALETTE[id_ - 1]
    rgb = colorsys.hsv_to_rgb(id_ * 0.618034 % 1, 0.5 + id_ % 2 * 0.35, 0.55 + id_ % 3 * 0.2)
    return "#" + bytes(round(255 * part) for part in rgb).hex()
