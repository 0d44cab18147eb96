"""Running calls on the workers of a dask.distributed cluster."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from hsizoo import __version__
from hsizoo.console import notice
from hsizoo.errors import HSIZooError, extra

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | Cluster | None"
Value = TypeVar("Value")

_CONNECT_SECONDS = 10


@contextmanager
def connected(scheduler: Scheduler) -> Iterator["Cluster | None"]:
    """The cluster of an address or a client, if one is given. A caller's client stays open."""
    if scheduler is None or isinstance(scheduler, Cluster):
        yield scheduler
        return
    with extra("dask"):
        from distributed import Client
    if isinstance(scheduler, Client):
        yield Cluster(scheduler)
        return
    if not isinstance(scheduler, str):
        raise HSIZooError(f"A scheduler is an address or a dask Client, not {scheduler!r}.")
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HSIZooError(
            f"No dask scheduler answers at {scheduler}. Give one like tcp://host:8786."
        ) from error
    with client:
        yield Cluster(client)


class Cluster:
    """A client whose workers have this version of hsizoo.

    Attributes:
        size: How many calls it runs at once.
    """

    def __init__(self, client: Any) -> None:
        self.client, self._shared = client, dict[int, tuple[object, Any]]()
        if not client.nthreads():
            notice("Waiting for a worker to join the cluster.")
            client.wait_for_workers(1)
        self.size: int = sum(client.nthreads().values())
        for worker, found in client.get_versions(packages=["hsizoo"])["workers"].items():
            if (version := found["packages"]["hsizoo"]) != __version__:
                raise HSIZooError(
                    f"The worker {worker} has {f'hsizoo {version}' if version else 'no hsizoo'}. "
                    f"Install version {__version__} there."
                )

    def check_sees(self, files: Iterable[Path | None]) -> None:
        """Refuse files that some worker lacks, or has with another size."""
        for file in set(filter(None, files)):
            sizes = self.client.run(os.path.getsize, str(file), on_error="return")
            if blind := [worker for worker, size in sizes.items() if size != file.stat().st_size]:
                raise HSIZooError(
                    f"The worker {blind[0]} does not see {file}. Use storage that all machines "
                    "share under the same path."
                )

    def results(
        self, calls: Iterable[tuple[Callable[[Any], Value], object]], ahead: int | None = None
    ) -> Generator[Value, None, None]:
        """Yield `function(argument)` for each pair, in order. A lost worker's calls are repeated.

        An argument is sent only once, however many calls take it, and each gets a copy of its own.
        At most `ahead` results are under way or waiting.
        """
        from distributed import KilledWorker

        futures = (
            self.client.submit(partial(_call, function), self._share(argument), pure=False)
            for function, argument in calls
        )
        waiting = deque(islice(futures, ahead))
        try:
            while waiting:
                result = waiting[0].result()
                waiting.popleft()
                waiting.extend(islice(futures, 1))
                yield result
        except KilledWorker as error:
            raise HSIZooError(
                "Several workers died on the same piece of work. Give them more memory."
            ) from error
        finally:
            self.client.cancel(list(waiting))

    def _share(self, value: object) -> Any:
        """As a task's result, which unlike scattered data outlives the workers that hold it."""
        import cloudpickle
        import dask

        if id(value) not in self._shared:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                future = self.client.submit(bytes, cloudpickle.dumps(value), pure=False)
            self._shared[id(value)] = value, future  # holding the value keeps its id taken
        return self._shared[id(value)][1]


def _call(function: Callable[[Any], Value], argument: bytes) -> Value:
    return function(pickle.loads(argument))
