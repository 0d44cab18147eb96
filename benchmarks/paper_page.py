"""Writes the tables and pictures of docs/paper.md from the stored runs. It trains nothing."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from paper import EXPERIMENTS, MODELS, RESULTS, SWEEP, TOKENS, WINDOWS

from hsizoo import run_benchmark
from hsizoo.benchmark.entrants import Entrant
from hsizoo.benchmark.results import Result
from hsizoo.benchmark.tables import Tables, markdown_table

DOCS = Path(__file__).parents[1] / "docs"


def stored(experiment: str) -> list[Result]:
    """An experiment's finished runs, in the order of its rows."""
    scene, models, options = EXPERIMENTS[experiment]
    folders = RESULTS.glob(f"runs/{scene}-{options.get('protocol', 'paper')}*")
    runs = [Result.read(path) for folder in folders for path in sorted(folder.glob("*.json"))]
    found = []
    for label, source in models.items():
        identity = Entrant(source, options.get("recipe", "fast"), None).identity
        own = [run for run in runs if run.entrant == identity]
        found += [replace(r, model=label) for r in own if r.seed in options.get("seeds", [r.seed])]
    return found


def table(experiment: str, kind: str) -> str:
    runs = stored(experiment)
    missing = [
        name for name in EXPERIMENTS[experiment].models if name not in {r.model for r in runs}
    ]
    parts = [markdown_table(getattr(Tables(runs, ""), kind)())] if runs else []
    return "\n\n".join(parts + [f"Not yet measured: {', '.join(missing)}."] * bool(missing))


def plot_sweep() -> None:
    figure = Figure((8, 3), layout="constrained")
    for ax, scene in zip(figure.subplots(1, 2), ("indian_pines", "pavia_university"), strict=True):
        oa = {run.model: 100 * run.accuracy["oa"] for run in stored(f"sweep_{scene}")}
        if len(oa) < len(SWEEP):
            return
        grid = np.reshape([oa[label] for label in SWEEP], (len(WINDOWS), len(TOKENS)))
        ax.plot(WINDOWS, grid, "o-", label=[f"n = {tokens}" for tokens in TOKENS])
        ax.set(title=scene.replace("_", " ").title(), xticks=WINDOWS, xlabel="w", ylabel="OA, %")
    ax.legend(frameon=False)
    figure.savefig(DOCS / "sweep.png", dpi=110)


def draw_maps(scene: str) -> None:
    """Once every model's first run is stored, the benchmark only has to draw them."""
    if {run.model for run in stored(scene) if run.seed == 0} == set(MODELS):
        run_benchmark(MODELS, [scene], RESULTS, seeds=[0])
        shutil.copy(RESULTS / f"{scene}-paper.png", DOCS / f"maps_{scene}.png")


def main() -> None:
    page = DOCS / "paper.md"
    pattern = r"(?s)(<!-- (\w+) (summary|per_class) -->\n).*?(<!-- end -->)"
    text = re.sub(
        pattern, lambda m: f"{m[1]}\n{table(m[2], m[3])}\n\n{m[4]}", page.read_text("utf-8")
    )
    page.write_text(text, "utf-8")
    plot_sweep()
    draw_maps("indian_pines")
    draw_maps("pavia_university")


if __name__ == "__main__":
    main()
