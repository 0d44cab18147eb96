"""What was read from a scene's files, and what was inferred."""

from typing import Any

import numpy as np

from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.text import printable


def describe(scene: Scene) -> dict[str, Any]:
    """Plain values for JSON. Only a sample and the labelled pixels are read."""
    source, usable = scene.source, scene.usable_bands
    sample = scene.sample_spectra[valid_pixels(scene.sample_spectra, usable)].compress(usable, -1)
    facts = {
        "files": [str(file) for file in scene.files],
        "format": source.format,
        "shape": list(scene.shape),
        "dtype": source.pixels.dtype.name,
        "wavelengths": None if scene.wavelengths is None else scene.wavelengths.tolist(),
        "scale": _per_band(source.gain),
        "offset": _per_band(source.offset),
        "nodata": source.nodata if np.isfinite(source.nodata or 0) else str(source.nodata),
        "dead_bands": (np.flatnonzero(~usable) + 1).tolist(),
        "value_range": [float(sample.min()), float(sample.max())] if sample.size else None,
        "crs": None,
        "transform": scene.grid and list(scene.grid.transform),
        "classes": None,
        "notes": source.notes + ([] if scene.labels is None else scene.truth.notes),
    }
    if scene.grid and scene.grid.crs:
        from hsizoo.io.geo import crs_name

        facts["crs"] = crs_name(scene.grid.crs)
    if scene.labels is not None:
        labelled, size = scene.truth.labelled, max(scene.classes.ids, default=0) + 1
        total = np.bincount(scene.labels[labelled], minlength=size)
        lost = np.bincount(scene.labels[labelled & ~scene.with_data(labelled)], minlength=size)
        facts["classes"] = [
            row | {"pixels": int(total[row["id"]]), "on_nodata": int(lost[row["id"]])}
            for row in scene.classes.rows()
        ]
    return facts


def as_text(facts: dict[str, Any]) -> str:
    """The result of `describe`, for a person."""
    centres, values, transform = facts["wavelengths"], facts["value_range"], facts["transform"]
    declared = (
        ""
        if facts["nodata"] is None
        else f"{str(facts['nodata']).removesuffix('.0')} as declared; also "
    )
    rows = {
        "Files": ", ".join(facts["files"]),
        "Format": f"{facts['format']}, {facts['dtype']}",
        "Size": "{:,} rows x {:,} columns x {:,} bands".format(*facts["shape"]),
        "Wavelengths": centres and f"{min(centres):.2f} to {max(centres):.2f} nm",
        "Scale": f"stored value x {_span(facts['scale'])} + {_span(facts['offset'])}",
        "Values": values and f"{values[0]:g} to {values[1]:g} in a sample, after scaling",
        "No-data": f"{declared}NaN, infinity, -9999, and pixels that are all zero",
        "Dead bands": facts["dead_bands"] and f"{_runs(facts['dead_bands'])}, counted from 1",
        "CRS": facts["crs"],
        "Grid": transform
        and "x = {:g} col + {:g} row + {:.10g}, y = {:g} col + {:g} row + {:.10g}".format(
            *(term + 0.0 for term in transform)
        ),
        "Labels": facts["classes"] and f"{sum(row['pixels'] for row in facts['classes']):,} pixels",
    }
    lines = [f"{key:13}{value or 'none'}" for key, value in rows.items()]
    for row in facts["classes"] or []:
        lost = f" ({row['on_nodata']:,} on no-data)" if row["on_nodata"] else ""
        lines.append(f"{row['id']:14}{row['pixels']:11,}  {row['name']}{lost}")
    lines += [f"{'Note':13}{note}" for note in facts["notes"]]
    return "\n".join(map(printable, lines))


def _per_band(factor: np.ndarray | float) -> float | list[float]:
    """One number if all bands share it."""
    values = np.ravel(factor).astype(float).tolist()
    return values[0] if len(set(values)) == 1 else values


def _span(factor: float | list[float]) -> str:
    return f"({min(factor):g} to {max(factor):g})" if isinstance(factor, list) else f"{factor:g}"


def _runs(numbers: list[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
