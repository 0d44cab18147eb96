"""From a table's class column to labels, for vector files and CSV alike."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from hsizoo.console import notice
from hsizoo.data.classes import Classes
from hsizoo.data.labels import LabelMap
from hsizoo.errors import HSIZooError, unknown_name

_CLASS_FIELD = re.compile(r"(class|label|category|landcover)(id|name|code|value)?")
_ROW_NUMBERS = ("", "id", "fid", "objectid")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null")


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True, eq=False)
class ClassColumn:
    """The class of each record.

    Attributes:
        ids: Class ids, and -1 for a record without a class.
        names: Class names by id.
        by_name: Whether the file has only names, so that the ids are ours.
        fields: The columns that it was read from.
    """

    ids: np.ndarray
    names: dict[int, str]
    by_name: bool
    fields: list[str]

    @classmethod
    def read(
        cls,
        columns: Mapping[str, Sequence[Any]],
        field: str | None,
        path: Path,
        unlabelled: Collection[float],
    ) -> "ClassColumn":
        """Take `field`, or the one column that can be the class, or a matching id and name."""
        fields = _fields(columns, field, path)
        texts = [[_text(value) for value in columns[name]] for name in fields]
        texts.sort(key=_is_numeric, reverse=True)
        values = texts[0]
        if _is_numeric(values):
            id_of = {value: _whole(value, path) for value in set(values) - {""}}
            id_of = {value: id_ for value, id_ in id_of.items() if id_ not in unlabelled}
            pairs = zip(values, texts[-1], strict=True) if len(texts) > 1 else []
            names = {id_of[value]: name for value, name in pairs if value in id_of}
        else:
            names = dict(enumerate(_distinct_names(values, path), start=1))
            id_of = {name: id_ for id_, name in names.items()}
        Classes.of(set(id_of.values()))  # refuses ids that no map could hold
        ids = np.array([id_of.get(value, -1) for value in values], np.int32)
        if (ids < 0).all():
            raise HSIZooError(f"No record in {path} has a class.")
        if skipped := int((ids < 0).sum()):
            notice(
                f"{skipped:,} records of {path} are skipped: their class is empty or unlabelled."
            )
        return cls(ids, names, not _is_numeric(values), fields)

    def label_map(self, lowest: np.ndarray, highest: np.ndarray) -> LabelMap:
        """The labels, given the lowest and the highest id that claims each pixel, or -1."""
        if contested := int((lowest != highest).sum()):
            notice(f"{contested:,} pixels are claimed by two classes, and stay unlabelled.")
        labels = LabelMap(
            np.where(lowest == highest, highest, -1), names=self.names, unlabelled=[-1]
        )
        labels.by_name = self.by_name
        labels.notes = [f"The classes are in the field {' with '.join(self.fields)}."]
        if lost := sorted(set(self.ids[self.ids >= 0].tolist()) - set(labels.classes.ids)):
            listing = ", ".join(self.names.get(id_, str(id_)) for id_ in lost)
            notice(f"These classes have no pixel in the cube: {listing}.")
        return labels


def _fields(columns: Mapping[str, Sequence[Any]], field: str | None, path: Path) -> list[str]:
    if field is not None:
        if field not in columns:
            raise unknown_name(f"field of {path}", field, columns)
        return [field]
    fitting = [name for name in columns if _CLASS_FIELD.fullmatch(plain(name))]
    # A column called "id" only numbers the records, unless its values repeat.
    fitting = fitting or [
        name
        for name, values in columns.items()
        if plain(name) not in _ROW_NUMBERS or _repeats(values)
    ]
    if len(fitting) == 2:
        one, other = ([_text(value) for value in columns[name]] for name in fitting)
        one_to_one = len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))
        named = all(_CLASS_FIELD.fullmatch(plain(name)) for name in fitting)
        if named and one_to_one and _is_numeric(one) != _is_numeric(other):
            return fitting
    if len(fitting) != 1:
        raise HSIZooError(
            f"Which field of {path} holds the class? Name it with --label-field. "
            f"The fields are: {', '.join(columns) or 'none'}."
        )
    return fitting


def _text(value: Any) -> str:
    text = "" if value is None else normalize("NFC", str(value)).replace("\xa0", " ").strip()
    return "" if text.lower() in _MISSING else text


def _repeats(values: Sequence[Any]) -> bool:
    texts = [text for value in values if (text := _text(value))]
    return len(set(texts)) < len(texts)


def _is_numeric(values: list[str]) -> bool:
    return all(_NUMBER.fullmatch(value) for value in set(values) if value)


def _whole(text: str, path: Path) -> int:
    number = float(text.replace(",", "."))
    if not number.is_integer():
        raise HSIZooError(f"Class ids must be whole numbers, but {path} has {text}.")
    return int(number)


def _distinct_names(values: list[str], path: Path) -> list[str]:
    """The names in order. Two that differ only in case or spacing are more likely a slip."""
    names, seen = sorted(set(values) - {""}), dict[str, str]()
    for name in names:
        if (twin := seen.setdefault(" ".join(name.casefold().split()), name)) != name:
            raise HSIZooError(
                f"{path} has the classes {twin!r} and {name!r}. Spell them alike if they are one "
                "class, and more differently if they are two."
            )
    return names
