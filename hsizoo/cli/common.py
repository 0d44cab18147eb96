"""Options and steps that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hsizoo.datasets.catalogue import catalogue
from hsizoo.errors import unknown_name

if TYPE_CHECKING:
    from hsizoo.data.scene import Scene

AsJSON = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]


def is_dataset(name: str) -> bool:
    """Whether an argument names a data set. A bare word that is no file must do so."""
    if name not in catalogue() and name.isidentifier() and not Path(name).exists():
        raise unknown_name("file or data set", name, catalogue())
    return name in catalogue()


def open_scene(image: str, labels: Path | None = None) -> "Scene":
    """The scene of a data set's name or of a path."""
    from hsizoo.datasets.load import load_dataset
    from hsizoo.io.load import load_labels, load_scene

    if not is_dataset(image):
        return load_scene(image, labels)
    scene = load_dataset(image)
    if labels is not None:
        scene = scene.with_labels(load_labels(labels))
        scene.files += (labels,)
    return scene


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
