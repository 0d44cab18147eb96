"""What the benchmarks print about the machine, so that timings can be compared across machines."""

import resource
import timeit

import torch


def describe() -> str:
    """Threads, and the rate of a 2048² float32 matrix product."""
    matrix = torch.randn(2048, 2048)
    seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5))
    rate = 2 * 2048**3 / seconds / 1e9
    return f"torch {torch.__version__}, {torch.get_num_threads()} threads, {rate:.0f} GFLOP/s"


def peak_gib() -> float:
    """This process's peak memory so far, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
