"""Running calls on the workers of a dask.distributed cluster."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from hsizoo import __version__
from hsizoo.console import notice
from hsizoo.errors import HSIZooError, extra

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | Cluster | None"
Value = TypeVar("Value")

_CONNECT_SECONDS = 10
_ON_EVERY_WORKER = {*sys.stdlib_module_names, "hsizoo"}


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
        self._own = _own_modules()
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
            self._submit(_call, self._dumps(function), self._share(argument))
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
        except KeyboardInterrupt:
            notice("Workers finish what they have started, and take no other work until then.")
            raise
        finally:
            self.client.cancel(list(waiting))

    def _share(self, value: object) -> Any:
        """As a task's result, which unlike scattered data outlives the workers that hold it."""
        if id(value) not in self._shared:  # holding the value keeps its id taken
            self._shared[id(value)] = value, self._submit(bytes, self._dumps(value))
        return self._shared[id(value)][1]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self.client.submit(function, *arguments, pure=False)

    def _dumps(self, value: object) -> bytes:
        """The code of a user's own modules goes along, since workers may not have their files."""
        import cloudpickle

        with ExitStack() as stack:
            for name in self._own - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            return cloudpickle.dumps(value)


def _own_modules() -> set[str]:
    """The imported Python files that are neither installed nor ours."""
    found = set()
    for name, module in list(sys.modules.items()):
        facts = vars(module) if type(module) is ModuleType else {}
        path = Path(facts.get("__file__") or "")
        installed = {"site-packages", "dist-packages"} & set(path.parts)
        known = name.partition(".")[0] in _ON_EVERY_WORKER
        if path.suffix == ".py" and facts["__name__"] == name and not (installed or known):
            found.add(name)
    return found


def _call(function: bytes, argument: bytes) -> Any:
    return pickle.loads(function)(pickle.loads(argument))
