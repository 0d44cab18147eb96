"""`hsizoo export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    model: Annotated[str, typer.Argument(help="A preset, a model folder or hf-hub:org/name.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The .onnx file.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Write a model as ONNX, with its preprocessing inside and its classes as metadata."""
    import hsizoo
    from hsizoo.console import notice

    notice(f"Wrote {hsizoo.export_model(model, out, overwrite=overwrite)}")
