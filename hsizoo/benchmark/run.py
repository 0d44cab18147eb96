"""`run_benchmark`: models by scenes by seeds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from hsizoo.atomic import protect_inputs, staged
from hsizoo.benchmark.entrants import Entrant
from hsizoo.benchmark.jobs import run_jobs
from hsizoo.benchmark.protocols import Name, Splitter
from hsizoo.benchmark.results import Result
from hsizoo.benchmark.tables import Tables
from hsizoo.benchmark.trial import StoredTrial
from hsizoo.cluster import Scheduler, connected
from hsizoo.console import no_repeats, notice
from hsizoo.data.provenance import training_mask
from hsizoo.data.scene import Scene
from hsizoo.data.splits import Split
from hsizoo.datasets.load import load_dataset
from hsizoo.devices import Device, pick_device
from hsizoo.errors import HSIZooError, about, check_count
from hsizoo.inference.inputs import NO_WAVELENGTHS
from hsizoo.models import HSIModel, Recipe
from hsizoo.models.registry import ModelSource
from hsizoo.plots.maps import save_comparison

_RUNS = "runs"
_SUFFIXES = (".md", ".tex", ".csv", ".png")


def run_benchmark(
    models: Sequence[ModelSource] | Mapping[str, ModelSource],
    scenes: Sequence[str | Scene] | Mapping[str, str | Scene],
    out: str | PathLike[str],
    *,
    protocol: Name | Split = "paper",
    train_size: float | None = None,
    seeds: Sequence[int] = (0, 1, 2),
    recipe: Recipe | Literal["fast", "authors"] = "fast",
    epochs: int | None = None,
    repeat_under: float | None = None,
    keep_weights: bool = False,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> list[Result]:
    """Train and test each model on each scene and seed, and write tables and maps.

    For one scene and seed, all models get the same pixels. Those that any model's starting weights
    were trained on are tested for none. Each run is stored as it ends, and the same call skips it.

    Args:
        models: Architectures, with arguments if you like (`"dbaie,patch_size=5,encoder=None"`);
            presets, folders or models to start from; or `"svm"`, `"knn"` and `"nearest_label"`.
            A dict's keys name them in the tables.
        scenes: Data sets' names or labelled scenes. A dict's keys name them.
        out: The folder. For each scene it gets `<scene>-<protocol>` as .md, .tex, .csv and .png.
        protocol: `"paper"` trains on a random 10% of each class, or 5% for Pavia University and
            Botswana. `"blocks"` takes as much in spatial blocks, and `"count"` 10 random labels
            per class. Or a `Split` of your own, for one scene.
        train_size: Another share or count.
        seeds: Each sets a split and the training.
        recipe: As in `fit`.
        epochs: Likewise.
        repeat_under: A model whose first run takes more seconds than this gets no further seeds.
        keep_weights: Save each run's model beside its result.
        device: As in `fit`.
        scheduler: A dask scheduler's address or a `Client`, whose workers then share the runs.
            They must see `out` and the scenes' files.

    Example:
        ```python
        results = run_benchmark(["dbaie", "ssftt", "svm"], [scene], "results")
        ```
    """
    for seed in seeds:
        check_count("seed", seed, minimum=0)
    seeds = list(map(int, seeds))
    if not seeds or len(set(seeds)) < len(seeds):
        raise HSIZooError("Give at least one seed, and each only once.")
    folder, target = Path(out).expanduser(), device if scheduler else pick_device(device)
    entrants = {
        label: Entrant(one, recipe, epochs) for label, one in _named(models, "model").items()
    }
    named_scenes = _named(scenes, "scene")
    if isinstance(protocol, Split) and len(named_scenes) > 1:
        raise HSIZooError("A given split belongs to one scene. Run the scenes apart.")
    plans = {}
    for name, scene in named_scenes.items():
        with about(name):
            splitter = Splitter(
                load_dataset(scene) if isinstance(scene, str) else scene, protocol, train_size
            )
            stem = f"{_slug(name)}-{splitter.name}"
            _check_outputs(folder, stem, splitter.scene)
            splits = _splits(splitter, seeds, list(entrants.values()))
            runs = folder.absolute() / _RUNS / stem
            plans[stem] = [
                StoredTrial(runs, name, splitter, split, seed, target, keep_weights)
                for seed, split in zip(seeds, splits, strict=True)
            ]
    results, budget = [], f"Recipe: {'custom' if isinstance(recipe, Recipe) else recipe}"
    budget += "." if epochs is None else f", {epochs} epoch{'s' * (epochs > 1)}."
    with no_repeats(NO_WAVELENGTHS), connected(scheduler) as cluster:
        # A cluster takes all scenes at once. Without one, each is written before the next starts.
        for stems in [list(plans)] if cluster else [[stem] for stem in plans]:
            done = run_jobs([plans[stem] for stem in stems], entrants, repeat_under, cluster)
            for stem in stems:
                found = [result for job, result in done if job.trials is plans[stem]]
                _write(folder, stem, found, plans[stem][0], entrants, budget)
                results += found
    return results


def _named(given: Any, kind: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        given = given if isinstance(given, list | tuple) else [given]
        pairs = [(_name(one), one) for one in given]
    else:
        pairs = [(str(name), one) for name, one in given.items()]
    distinct = {_slug(name).lower() if kind == "scene" else name for name, _ in pairs}
    if not pairs or len(distinct) < len(pairs):
        raise HSIZooError(f"Give at least one {kind}, and each under a name of its own.")
    return dict(pairs)


def _name(source: Any) -> str:
    if isinstance(source, Scene):
        return source.dataset or (source.files[0].stem if source.files else "scene")
    return source.name if isinstance(source, HSIModel | Path) else str(source)


def _slug(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:60]


def _check_outputs(folder: Path, stem: str, scene: Scene) -> None:
    files = [folder / f"{stem}{suffix}" for suffix in _SUFFIXES]
    protect_inputs(files, scene.files)
    if folder.is_file():
        raise HSIZooError(f"{folder} is a file, and a benchmark is written to a folder.")
    if (taken := [file for file in files if file.exists()]) and not (
        folder / _RUNS / stem
    ).is_dir():
        raise HSIZooError(f"{taken[0]} exists and is not a benchmark's. Choose another folder.")


def _splits(splitter: Splitter, seeds: Sequence[int], entrants: list[Entrant]) -> Iterator[Split]:
    records, scene = [record for entrant in entrants for record in entrant.seen], splitter.scene
    if (seen := training_mask(records, scene, scene.truth.labelled)).any():
        notice(
            f"Some weights were trained on {seen.sum():,} pixels of this scene. No model is tested "
            "on those, but these weights have had more labels than the rest."
        )
    for seed in seeds:
        train, test = splitter.split(seed)
        if not (test := test & ~seen).any():
            raise HSIZooError("No label is left to test on.")
        yield Split(train, test)


def _write(
    folder: Path,
    stem: str,
    results: list[Result],
    first: StoredTrial,
    entrants: dict[str, Entrant],
    budget: str,
) -> None:
    tables = Tables(results, f"{first.name}. {first.splitter.describe()} {budget}")
    maps = {
        f"{tables.titles[result.model]}\nOA {result.accuracy['oa']:.2%}": values
        for result in results[: len(entrants)]
        if (values := first.map(entrants[result.model])) is not None
    }
    with staged(folder) as scratch:
        (scratch / f"{stem}.md").write_text(tables.markdown(), encoding="utf-8")
        (scratch / f"{stem}.tex").write_text(tables.latex(), encoding="utf-8")
        (scratch / f"{stem}.csv").write_text(tables.csv(), encoding="utf-8-sig")
        save_comparison(scratch / f"{stem}.png", maps, first.scene)
