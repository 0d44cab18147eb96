"""Measuring time and memory, and describing the machine so that timings can be compared."""

import re
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

# A child's own peak, which its parent's `ru_maxrss` would not give: that starts at the parent's.
_CHILD = """
import sys
from hsizoo.cli import main
status = main(sys.argv[1:])
print(open("/proc/self/status").read())
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    gib: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 1 else 1}f} s, {self.gib:.2f} GiB"


def gflops() -> float:
    """The rate of a 2048² float32 matrix product."""
    matrix = torch.randn(2048, 2048)
    return 2 * 2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5)) / 1e9


def describe() -> str:
    return f"torch {torch.__version__}, {torch.get_num_threads()} threads, {gflops():.0f} GFLOP/s"


def _gib(field: str, status: str | None = None) -> float:
    status = status or Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[-1]) / 2**20


def call(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, Cost]:
    """The result, the time, and how far the process's memory rose meanwhile. Needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = _gib("VmRSS"), time.perf_counter()
    result = function(*arguments, **options)
    return result, Cost(time.perf_counter() - start, max(_gib("VmHWM") - before, 0))


def command(*arguments: object) -> Cost:
    """The time and peak memory of `hsizoo ...` in a new process. Needs Linux."""
    start = time.perf_counter()
    words = [sys.executable, "-c", _CHILD, *map(str, arguments)]
    child = subprocess.run(words, capture_output=True, text=True, check=False)
    if child.returncode:
        sys.exit(f"{arguments} failed: {child.stderr}")
    return Cost(time.perf_counter() - start, _gib("VmHWM", child.stdout))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print(f"\n{describe()}\n\n| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
