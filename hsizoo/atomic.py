"""Writing files so that a failure never damages an earlier result."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from hsizoo.errors import HSIZooError


def protect_inputs(outputs: Collection[Path], inputs: Collection[Path]) -> None:
    """Refuse outputs that would replace an input, under whatever name."""
    for output in outputs:
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise HSIZooError(
                f"{output} is an input, and would be replaced. Choose another output."
            )


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` together if the block succeeds.

    Other files in `folder` are left alone.
    """
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".hsizoo-", dir=folder))
    new, old = scratch / "new", scratch / "old"
    try:
        new.mkdir()
        old.mkdir()
        yield new
        _move_in(sorted(new.iterdir()), folder, old)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move_in(files: list[Path], folder: Path, old: Path) -> None:
    """Move all of `files`, or none. One rename is atomic; several need a way back, via `old`."""
    for file in files:
        if (folder / file.name).is_dir():
            raise HSIZooError(f"{folder / file.name} is a folder. Choose another output name.")
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())
    try:
        for file in files:
            if len(files) > 1 and (folder / file.name).exists():
                os.rename(folder / file.name, old / file.name)
            os.replace(file, folder / file.name)
    except BaseException:
        for file in files:
            if (old / file.name).exists():
                shutil.move(old / file.name, folder / file.name)
            elif len(files) > 1 and not file.exists():
                (folder / file.name).unlink()
        raise
