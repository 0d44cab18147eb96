"""Running a benchmark's runs: one after another, or on a cluster."""

import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hsizoo.benchmark.entrants import Entrant
from hsizoo.benchmark.trial import StoredTrial
from hsizoo.blocks.registry import register_block, registered_blocks
from hsizoo.cluster import Cluster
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


def finished(jobs: list[Job], cluster: Cluster | None) -> Iterator[None]:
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
