"""A benchmark's tables for one scene, in Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsizoo.benchmark.results import CONVERGED, Result
from hsizoo.text import latex_text, markdown_text, printable

Table = list[list[str]]

_SCORES = {"OA": "oa", "AA": "aa", "Kappa": "kappa"}
_COSTS = {"Parameters": 0, "Fit, s": 1, "Test, s": 1}  # with their decimals
_CUT_SHORT = f"† Cut short: some run got under {CONVERGED:.0%} of its own training pixels right."


class Figure(NamedTuple):
    """The mean and the standard deviation over so many runs."""

    mean: float
    spread: float
    runs: int

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + f" ± {self.spread:.2f}" * (self.runs > 1)


class Tables:
    """Accuracy is in percent. A class that some split could not test has fewer runs."""

    def __init__(self, results: Sequence[Result], caption: str) -> None:
        models = list(dict.fromkeys(result.model for result in results))
        self.runs = {name: [one for one in results if one.model == name] for name in models}
        self.figures = {name: _figures(runs) for name, runs in self.runs.items()}
        self.titles = {
            name: name + " †" * any(one.cut_short for one in runs)
            for name, runs in self.runs.items()
        }
        notes = [caption, *[_CUT_SHORT] * any(one.cut_short for one in results)]
        for name, (first, *_) in self.runs.items():
            if first.setup.get("pretraining_withheld"):
                notes.append(f"{name} was pretrained on this scene, and so starts from scratch.")
        if any(one.parameters is None for one in results):
            notes.append("A reference classifier's fit includes its test.")
        self.caption = " ".join(notes)

    def summary(self) -> Table:
        table = [["Model", *_SCORES, *_COSTS, "Runs"]]
        for name, figures in self.figures.items():
            scores = [str(figures.get(key, "-")) for key in _SCORES]
            costs = [
                f"{figures[key].mean:,.{decimals}f}" if key in figures else "-"
                for key, decimals in _COSTS.items()
            ]
            table.append([self.titles[name], *scores, *costs, str(len(self.runs[name]))])
        return table

    def per_class(self) -> Table:
        keys = {key for figures in self.figures.values() for key in figures} - {*_SCORES, *_COSTS}
        rows = [*sorted(keys, key=lambda key: int(key.partition(".")[0])), *_SCORES]
        body = [[key, *(str(one.get(key, "-")) for one in self.figures.values())] for key in rows]
        return [["Class", *self.titles.values()], *body]

    def markdown(self) -> str:
        tables = map(markdown_table, (self.summary(), self.per_class()))
        return "\n\n".join([markdown_text(self.caption), *tables]) + "\n"

    def latex(self) -> str:
        """Two floats, which need the package booktabs."""
        return "\n".join(_latex_table(t, self.caption) for t in (self.summary(), self.per_class()))

    def csv(self) -> str:
        """One row for each model and figure. No cell starts as a spreadsheet's formula does."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["model", "figure", "mean", "spread", "runs", "cut_short"])
        for name, figures in self.figures.items():
            shown = "'" * name.lstrip().startswith(tuple("=+-@")) + name
            for key, (mean, spread, runs) in figures.items():
                cut_short = self.titles[name] != name
                deviation = round(spread, 4) if runs > 1 else ""
                writer.writerow([shown, key, round(mean, 4), deviation, runs, cut_short])
        return text.getvalue()


def _figures(runs: list[Result]) -> dict[str, Figure]:
    values: dict[str, list[float]] = {}
    for run in runs:
        shares = {
            f"{row['id']}. {row['name']}": row["accuracy"] for row in run.accuracy["per_class"]
        }
        shares |= {title: run.accuracy[key] for title, key in _SCORES.items()}
        found = {key: share and 100 * share for key, share in shares.items()}
        found |= zip(_COSTS, (run.parameters, run.fit_seconds, run.test_seconds), strict=True)
        for key, value in found.items():
            if value is not None:
                values.setdefault(key, []).append(value)
    return {key: Figure(float(np.mean(v)), float(np.std(v)), len(v)) for key, v in values.items()}


def markdown_table(table: Table) -> str:
    head, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in table)
    return "\n".join([head, "|---|" + "---:|" * (len(table[0]) - 1), *body])


def _latex_table(table: Table, caption: str) -> str:
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in table)
    lines = [
        r"\begin{table}",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def plain_table(table: Table, caption: str) -> str:
    """For a terminal."""
    rows = [list(map(printable, row)) for row in table]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join([*lines, printable(caption), ""])
