"""Options and steps that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hsizoo.datasets.catalogue import catalogue
from hsizoo.errors import HSIZooError, about, unknown_name

if TYPE_CHECKING:
    from hsizoo.data.scene import Scene


def _reading(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading files")


AsJSON = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A dask scheduler, whose workers share the work."),
]
Images = Annotated[list[str], typer.Argument(help="Cubes' paths, or data sets' names.")]
FileLabels = Annotated[
    list[Path] | None,
    typer.Option(help="A raster, vector or CSV file: once for each cube that is a file."),
]
ModelFolder = Annotated[Path, typer.Option("--out", "-o", help="The folder to save the model in.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a saved model.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Of all that is drawn at random.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="By default, the recipe sets the length.")]
RecipeName = Annotated[
    Literal["fast", "authors"],
    typer.Option(help="Our fast recipe, or a published model's own, which can take days."),
]
LabelField = Annotated[str | None, _reading("The field, column or variable with the class.")]
Layer = Annotated[str | None, _reading("The layer, in a vector file with several.")]
Unlabelled = Annotated[list[float] | None, _reading("A label value besides 0 that means no label.")]
ZeroIsClass = Annotated[bool, _reading("Take the label 0 as a class.", "--zero-is-class")]
Variable = Annotated[str | None, _reading("The cube's variable, in a .mat or .npz with several.")]
BandAxis = Annotated[int | None, _reading("0 for a .mat, .npy or .npz with the bands first.")]
NoData = Annotated[float | None, _reading("The value that marks missing data, if not declared.")]


def size(text: str) -> float:
    """A count, or a share."""
    return int(text) if text.isdecimal() else float(text)


def label_options(
    label_field: str | None, layer: str | None, unlabelled: list[float] | None, zero_is_class: bool
) -> dict[str, Any]:
    """The keywords of `load_labels`."""
    blanks = {"unlabelled": unlabelled or [], "zero_is_class": zero_is_class}
    return {"label_field": label_field, "layer": layer, **blanks}


def is_dataset(name: str) -> bool:
    """Whether an argument names a data set. A bare word that is no file must do so."""
    if name not in catalogue() and name.isidentifier() and not Path(name).exists():
        raise unknown_name("file or data set", name, catalogue())
    return name in catalogue()


def open_scene(
    image: str,
    labels: Path | Literal[False] | None = None,
    for_labels: dict[str, Any] | None = None,
    **for_cube: Any,
) -> "Scene":
    """The scene of a path or of a data set, which has its own labels unless given others."""
    from hsizoo.io.load import load_labels, load_scene

    if not is_dataset(image):
        return load_scene(image, labels, **for_labels or {}, **for_cube)
    from hsizoo.datasets.load import load_dataset

    if any(v is not None for v in for_cube.values()) or (
        not labels and any((for_labels or {}).values())
    ):
        raise HSIZooError(f"{image} is a data set, and takes no options for reading files.")
    scene = load_dataset(image)
    if labels:
        return scene.with_labels(load_labels(labels, scene.shape, scene.grid, **for_labels or {}))
    return scene


def open_labelled(
    images: list[str], labels: list[Path], for_labels: dict[str, Any], for_cube: dict[str, Any]
) -> list["Scene"]:
    """The scenes to learn from. The user is told what was inferred in reading them."""
    from hsizoo.console import notice

    if len(labels) not in (0, 1, len(images)):
        raise HSIZooError(f"Give --labels once, or once for each of the {len(images)} cubes.")
    scenes = []
    for number, image in enumerate(images):
        with about(image):
            path = labels[number % len(labels)] if labels else None
            scenes.append(open_scene(image, path, for_labels, **for_cube))
            inferred = scenes[-1].source.notes + scenes[-1].truth.notes
        for note in inferred:
            notice(f"{image}: {note}")
    return scenes


def open_mixed(
    images: list[str], labels: list[Path], for_labels: dict[str, Any], for_cube: dict[str, Any]
) -> list["Scene"]:
    """Data sets, and then the files, which the labels and the options are for."""
    files = [image for image in images if not is_dataset(image)]
    if labels and not files:
        raise HSIZooError("Here --labels is for cubes that are files. Data sets have their own.")
    datasets = [open_scene(image) for image in images if image not in files]
    return datasets + open_labelled(files, labels, for_labels, for_cube)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
