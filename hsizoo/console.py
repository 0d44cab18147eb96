"""Notices and progress bars. Both go to stderr, which leaves stdout to results."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from hsizoo.text import printable


def notice(message: str) -> None:
    """Tell the user of a choice made for them. The `hsizoo` logger controls these lines."""
    logging.getLogger("hsizoo").warning(printable(message))


@contextmanager
def no_repeats(*known: str) -> Iterator[None]:
    """Give each notice once, and the `known` ones not at all."""
    seen, logger = set(known), logging.getLogger("hsizoo")

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal or in a notebook, and yield the function that advances it."""
    console = Console(stderr=True)
    in_front = threading.current_thread() is threading.main_thread()  # unlike a cluster's tasks
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (in_front and (console.is_terminal or console.is_jupyter)),
    ) as display:
        task = display.add_task(description, total=total, completed=done)
        yield lambda amount: display.advance(task, amount)
