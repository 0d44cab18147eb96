"""`hsizoo train`."""

import shutil
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from hsizoo.cli import common

_UNFINISHED = ".unfinished"


def train(
    images: Annotated[list[str], typer.Argument(help="Cubes' paths, or a data set's name.")],
    out: common.ModelFolder,
    labels: Annotated[
        list[Path] | None,
        typer.Option(help="A raster, vector or CSV file: once for all cubes, or once for each."),
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            "--model", "-m", help="An architecture to train, or a preset or folder to fine-tune."
        ),
    ] = "scalemix_base",
    freeze: Annotated[bool, typer.Option("--freeze", help="Keep the backbone as it is.")] = False,
    train_size: Annotated[
        float | None,
        typer.Option(
            parser=common.size,
            metavar="SIZE",
            help="Train on only this fraction of each class, or this count per class, and test on "
            "the rest. Without it, the saved model learns from all labels.",
        ),
    ] = None,
    split: Annotated[
        Literal["polygons", "blocks", "random"],
        typer.Option(help="How test labels are held out. Random is optimistic."),
    ] = "polygons",
    recipe: common.RecipeName = "fast",
    epochs: common.Epochs = None,
    seed: common.Seed = 0,
    device: common.Device = "auto",
    no_map: Annotated[
        bool, typer.Option("--no-map", help="Make no map, which takes a patch model minutes.")
    ] = False,
    overwrite: common.Overwrite = False,
    as_json: common.AsJSON = False,
    label_field: common.LabelField = None,
    layer: common.Layer = None,
    unlabelled: common.Unlabelled = None,
    zero_is_class: common.ZeroIsClass = False,
    variable: common.Variable = None,
    band_axis: common.BandAxis = None,
    nodata: common.NoData = None,
) -> None:
    """Train a model, measure it on held-out labels, and save it with a report and a map.

    If it is interrupted, the same command resumes the run.
    """
    from hsizoo.console import no_repeats, notice

    for_labels = common.label_options(label_field, layer, unlabelled, zero_is_class)
    for_cube = {"variable": variable, "band_axis": band_axis, "nodata": nodata}
    scenes = common.open_labelled(images, labels or [], for_labels, for_cube)

    from hsizoo.evaluation.folder import check_folder, write_folder
    from hsizoo.evaluation.protocol import Protocol
    from hsizoo.inference.inputs import NO_WAVELENGTHS
    from hsizoo.models import list_models
    from hsizoo.training.fit import fit

    check_folder(out, [file for scene in scenes for file in scene.files], overwrite)
    protocol = Protocol(train_size, split, seed)
    learn = partial(
        fit,
        model,
        recipe=recipe,
        epochs=epochs,
        seed=seed,
        device=device,
        freeze=freeze,
        resume=out / _UNFINISHED,
    )
    with no_repeats(NO_WAVELENGTHS):
        fitted, report = protocol.run(learn, scenes, device)
        public = all(scene.dataset for scene in scenes) and not labels and model in list_models()
        if public:  # no path of the user's may reach the card
            options = {"train-size": train_size, "split": split, "epochs": epochs, "seed": seed}
            flags = [f"--{key} {value}" for key, value in options.items() if value is not None]
            words = [
                "hsizoo train",
                *images,
                "-m",
                model,
                *["--freeze"] * freeze,
                *["--recipe authors"] * (recipe == "authors"),
                *flags,
            ]
            fitted.history[-1]["command"] = " ".join([*words, "-o model"])
        fitted.name = out.resolve().name
        write_folder(out, fitted, report, None if no_map else scenes[0], device)
    shutil.rmtree(out / _UNFINISHED)
    if as_json:
        common.print_json(fitted.accuracy or {"oa": None})
    elif fitted.accuracy is not None:
        print(f"{report}\n{fitted.accuracy['protocol']}")
    notice(f"Saved the model in {out}")
