"""Choosing where torch computes, how much at a time, and in what precision."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import torch

from hsizoo.errors import HSIZooError

Device = str | torch.device
Item = TypeVar("Item")
Value = TypeVar("Value")

_BYTES_PER_SHARE = 2**29  # about five times what the largest model needs for a CPU's batch
_MAX_ROOM, _MPS_ROOM = 128, 8
_SETTING_PRECISION = threading.RLock()  # the setting is the whole process's


def pick_device(device: Device = "auto") -> torch.device:
    """The device asked for, or for `"auto"` the first there is of CUDA, MPS and the CPU."""
    present = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    choices = [kind for kind, count in present.items() if count]
    if device == "auto":
        return torch.device(choices[0])
    kind, _, index = str(device).partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= present.get(kind, 0):
        raise HSIZooError(
            f"There is no device {str(device)!r} here. Choose from: auto, {', '.join(choices)}."
        )
    return torch.device(device)


def room(device: torch.device) -> int:
    """How many of a CPU's cache-sized batches and tiles the device takes at once."""
    if device.type != "cuda":
        return _MPS_ROOM if device.type == "mps" else 1
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + idle
    return min(max(free // _BYTES_PER_SHARE, 1), _MAX_ROOM)


def is_known_code(module: torch.nn.Module) -> bool:
    """Whether a module has none of a user's layers or hooks, which may keep state of their own."""
    return all(
        type(part).__module__.partition(".")[0] in ("hsizoo", "timm", "torch")
        and not (part._forward_hooks or part._forward_pre_hooks or part._backward_hooks)
        for part in module.modules()
    )


def side_by_side(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """Map in inference mode with one item on each core, which beats sharing small operations."""
    threads = torch.get_num_threads()
    if threads == 1 or len(items) < 2 * threads:
        return list(map(function, items))

    def take_one_core() -> None:
        torch.get_num_threads()  # a thread's first call sets it to the process's count
        torch.set_num_threads(1)

    try:
        with ThreadPoolExecutor(threads, initializer=take_one_core) as pool:
            return list(pool.map(torch.inference_mode()(function), items))
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the CPU's and the device's generators, and put the caller's states back afterwards."""
    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        every = range(torch.get_device_module(device).device_count())
        with torch.random.fork_rng(devices=every, device_type=device.type):
            torch.manual_seed(seed)
            yield


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """Suspend autocast. Decorrelating bands magnifies differences that half precision loses."""
    if torch.amp.is_autocast_available(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """cuDNN rounds a convolution's inputs to 10 bits by default, which would change a map."""
    if device.type != "cuda":
        yield
        return
    settings = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    with _SETTING_PRECISION:
        before, settings.fp32_precision = settings.fp32_precision, "ieee"
        try:
            yield
        finally:
            settings.fp32_precision = before
