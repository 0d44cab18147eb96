"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import io
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hsizoo import __version__
from hsizoo.cli import benchmark, evaluate, export, info, models, predict, pretrain, push, train
from hsizoo.errors import HSIZooError
from hsizoo.text import printable

_INTERRUPTED = 130

app = typer.Typer(add_completion=False, rich_markup_mode="markdown")
app.command("list")(models.list_)
app.command()(info.info)
app.command()(train.train)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(benchmark.benchmark)
app.command()(pretrain.pretrain)
app.command()(export.export)
app.command()(push.push)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    scripts: Annotated[
        list[Path] | None,
        typer.Option(
            "--import",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A Python file to run first, which registers your own models or blocks.",
        ),
    ] = None,
) -> None:
    """Give every pixel of a hyperspectral scene a class."""
    if version or context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())
        raise typer.Exit
    for script in scripts or []:
        runpy.run_path(str(script), run_name=script.stem)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake gets one line on stderr."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages spare torch most page faults
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name may not fit a pipe's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(arguments, prog_name="hsizoo", standalone_mode=False) or 0
        if status == _INTERRUPTED:
            print("Stopped. With the same command, train and benchmark resume.", file=sys.stderr)
        return status
    except typer.TyperException as error:
        message, status = f"{error.format_message()} See --help.", 2
        if "No such option: --import" in message:
            message = "--import comes before the command: hsizoo --import FILE COMMAND ..."
    except (HSIZooError, OSError) as error:
        message, status = str(error), 1
    print(f"Error: {printable(message)}", file=sys.stderr)
    return status
