"""Running a benchmark's runs: one after another, or on a cluster."""

import math
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from hsizoo.benchmark.entrants import Entrant
from hsizoo.benchmark.results import Result
from hsizoo.benchmark.trial import StoredTrial
from hsizoo.blocks.registry import register_block, registered_blocks
from hsizoo.cluster import Cluster
from hsizoo.console import notice
from hsizoo.errors import about
from hsizoo.models.registry import register_model, registered_models

_ONE_FIT = threading.Lock()  # a fit seeds torch's generator, which a process's threads share


class Job(NamedTuple):
    """One entrant, under its label, on one of a scene's trials."""

    trials: list[StoredTrial]
    number: int
    label: str
    entrant: Entrant

    @property
    def trial(self) -> StoredTrial:
        return self.trials[self.number]


def run_jobs(
    scenes: list[list[StoredTrial]],
    entrants: dict[str, Entrant],
    repeat_under: float | None,
    cluster: Cluster | None,
) -> list[tuple[Job, Result]]:
    """The result of each entrant on each scene's trials. Stored runs are not made again."""
    jobs = [
        Job(trials, number, label, entrant)
        for trials in scenes
        for number in range(len(trials))
        for label, entrant in entrants.items()
    ]
    if repeat_under is None:
        return list(_results(jobs, cluster))
    first = list(_results([job for job in jobs if not job.number], cluster))
    quick = {
        (result.scene, result.model)
        for _, result in first
        if (result.fit_seconds or math.inf) + (result.test_seconds or 0) <= repeat_under
    }  # a resumed fit has no time, and counts as slow
    later = [job for job in jobs if job.number and (job.trial.name, job.label) in quick]
    return first + list(_results(later, cluster))


def _results(jobs: list[Job], cluster: Cluster | None) -> Iterator[tuple[Job, Result]]:
    """Two labels may stand for one entrant, whose run is then made once."""
    first: dict[Path, Job] = {}
    new = [
        first.setdefault(job.trial.path(job.entrant, ""), job) is job
        and not job.trial.is_done(job.entrant)
        for job in jobs
    ]
    running = _finished(list(compress(jobs, new)), cluster)
    for job, is_new in zip(jobs, new, strict=True):
        if is_new:
            next(running)
        trial, result = job.trial, job.trial.result(job.label, job.entrant)
        outcome = f"OA {result.accuracy['oa']:.2%}" + " (stored)" * (not is_new)
        notice(f"{trial.name}, seed {trial.seed}, {job.label}: {outcome}")
        yield job, result


def _finished(jobs: list[Job], cluster: Cluster | None) -> Iterator[None]:
    """Run and store the jobs. Yields once for each, in order, when it is done."""
    if cluster is None:
        return map(_run, jobs)
    for folder in {job.trial.folder for job in jobs}:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".hsizoo-") as marker:
            cluster.check_sees([Path(marker.name)])
    cluster.check_sees(job.trial.scene.source.path for job in jobs)
    zoo = registered_models(), registered_blocks()
    # The trials hold the scene, and are sent apart from the jobs so that it goes only once.
    calls = ((partial(_run_on_worker, zoo, job._replace(trials=[])), job.trials) for job in jobs)
    return cluster.results(calls)


def _run(job: Job) -> None:
    with about(job.label):
        job.trial.run(job.label, job.entrant)


def _run_on_worker(zoo: tuple[dict[str, Any], ...], job: Job, trials: list[StoredTrial]) -> None:
    """A user's own models and blocks travel with the job, and are registered here too."""
    with _ONE_FIT:
        for name, model in zoo[0].items():
            register_model(name)(model)
        for name, block in zoo[1].items():
            register_block(name)(block)
        _run(job._replace(trials=trials))
