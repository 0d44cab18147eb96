"""A CSV file with one labelled pixel or point per line."""

import csv
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from hsizoo.console import notice
from hsizoo.data.labels import LabelMap
from hsizoo.data.source import Grid
from hsizoo.errors import HSIZooError, reading
from hsizoo.io import geo
from hsizoo.io.labels.fields import ClassColumn, plain

_POSITIONS = {
    "pixels": (("row", "line"), ("column", "col", "sample")),
    "map": (("x", "easting"), ("y", "northing")),
    "degrees": (("lon", "long", "lng", "longitude"), ("lat", "latitude")),
}
_TITLE_LINES = 50
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

_Records = dict[int, list[str]]  # by line number


def table_labels(
    path: Path,
    shape: tuple[int, ...],
    grid: Grid | None,
    field: str | None,
    unlabelled: Collection[float],
) -> LabelMap:
    """Read `row, column, class`, counted from 0; or `x, y, class`; or `lon, lat, class`."""
    with reading(path):
        kind, names, where, records = _read_table(path)
    points = np.array(
        [[_number(path, line, cells[i], kind) for i in where] for line, cells in records.items()]
    )
    others = [i for i in range(len(names)) if i not in where and names[i]]
    columns = {names[i]: [cells[i] for cells in records.values()] for i in others}
    column = ClassColumn.read(columns, field, path, unlabelled)

    if kind == "degrees":
        if grid is None or grid.crs is None:
            raise HSIZooError(f"{path} has degrees, but the cube has no coordinate system.")
        points = geo.reproject(points, "EPSG:4326", grid.crs)
    counted = kind == "pixels" or grid is None
    grid = grid or Grid((1, 0, 0, 0, 1, 0), None)
    pixels = np.floor(points if kind == "pixels" else grid.to_pixels(points))
    inside = np.logical_and(*((pixels >= 0) & (pixels < shape[:2])).T)
    if counted and not inside.all():
        raise HSIZooError(
            f"Line {list(records)[inside.argmin()]} of {path} lies outside the cube's {shape[0]} "
            f"rows and {shape[1]} columns, which are counted from 0."
        )
    if not inside.any():
        raise geo.no_overlap(points, grid, shape)
    if not inside.all():
        notice(f"{(~inside).sum():,} of the {len(inside):,} points in {path} lie outside the cube.")

    used = inside & (column.ids >= 0)
    index, ids = tuple(pixels[used].astype(int).T), column.ids[used]
    highest = np.full(shape[:2], -1, np.int32)
    np.maximum.at(highest, index, ids)
    lowest = highest.copy()
    np.minimum.at(lowest, index, ids)
    return column.label_map(lowest, highest)


def _read_table(path: Path) -> tuple[str, list[str], list[int], _Records]:
    """The kind of position, the column names, the two position columns, and the records."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise HSIZooError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    if sum(line.count('"') for line in lines) % 2:
        line_number = next(n for n, line in enumerate(lines, start=1) if line.count('"') % 2)
        raise HSIZooError(f"{path} has a quote that is never closed; see line {line_number}.")
    for start, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t| ":
            (names,) = _split([line], delimiter).values() or [[]]
            keys = [plain(name) for name in names]
            for kind, axes in _POSITIONS.items():
                where = [[keys.index(word) for word in axis if word in keys] for axis in axes]
                if all(where):
                    records = _records(
                        path, names, _split(lines[start + 1 :], delimiter, start + 1)
                    )
                    return kind, names, [found[0] for found in where], records
    raise HSIZooError(
        f"{path} needs a header line that names its columns: row, column, class; or x, y, class; "
        "or lon, lat, class."
    )


def _split(lines: list[str], delimiter: str, skipped: int = 0) -> _Records:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows = ((skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {line: cells for line, cells in rows if any(cells)}


def _records(path: Path, names: list[str], rows: _Records) -> _Records:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise HSIZooError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    rows = {n: cells for n, cells in rows.items() if cells != names and not _is_comment(cells)}
    for line, cells in rows.items():
        if any(cells[len(names) :]):
            raise HSIZooError(
                f"Line {line} of {path} has more values than the header has names. "
                "Put quotes round a value that holds the separator."
            )
        cells += [""] * (len(names) - len(cells))
    if not rows:
        raise HSIZooError(f"{path} has a header line, but no labels below it.")
    return rows


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(re.fullmatch(r"[-+.,\d]+", c) for c in cells[1:])


def _number(path: Path, line: int, text: str, kind: str) -> float:
    problem = "is not a number"
    try:
        value = float(text.replace(",", "."))
        if kind == "pixels" and _GROUPED.fullmatch(text):
            problem = "could have a decimal mark or a thousands separator"
        elif kind == "pixels" and not value.is_integer():
            problem = "is not a whole number"
        elif np.isfinite(value):
            return value
    except ValueError:
        pass
    if not text.strip():
        raise HSIZooError(f"Line {line} of {path}: a position is empty. Fill it in.")
    raise HSIZooError(f"Line {line} of {path}: the position {text!r} {problem}. Write it plainly.")
