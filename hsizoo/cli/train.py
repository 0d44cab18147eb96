"""`hsizoo train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hsizoo.cli.common import AsJSON, Device, open_scene, print_json


def train(
    image: Annotated[str, typer.Argument(help="A cube's path, or a data set's name.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to save the model in.")],
    labels: Annotated[Path | None, typer.Option(help="The labels of the cube.")] = None,
    model: Annotated[
        str,
        typer.Option(
            "--model", "-m", help="An architecture to train, or a preset or folder to fine-tune."
        ),
    ] = "dbaie",
    train_size: Annotated[
        float | None,
        typer.Option(
            help="Train on only this fraction of each class, or this count per class, and test on "
            "the rest. Without it, the saved model learns from all labels."
        ),
    ] = None,
    split: Annotated[
        Literal["blocks", "random"],
        typer.Option(help="How test labels are held out. Random is optimistic."),
    ] = "blocks",
    epochs: Annotated[
        int | None,
        typer.Option(min=1, help="By default, set by the number of labels. The paper takes 600."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the split and the training.")] = 0,
    device: Device = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a saved model.")] = False,
    as_json: AsJSON = False,
) -> None:
    """Train a model, measure it on held-out labels, and save it."""
    scene = open_scene(image, labels)

    from hsizoo.console import notice
    from hsizoo.evaluation.protocol import Protocol
    from hsizoo.models import list_models, save_model
    from hsizoo.models.checkpoint import CARD, CONFIG, WEIGHTS, check_destination
    from hsizoo.training.fit import fit

    check_destination(out, (CONFIG, WEIGHTS, CARD), overwrite)
    if train_size is not None and train_size.is_integer():
        train_size = int(train_size)
    protocol = Protocol(train_size, split, seed)
    fitted, report = protocol.run(
        lambda mask: fit(model, scene, mask, epochs=epochs, seed=seed, device=device), scene, device
    )
    assert fitted.accuracy is not None
    if scene.dataset and labels is None and model in list_models():  # no path may reach the card
        options = {"train-size": train_size, "split": split, "epochs": epochs, "seed": seed}
        flags = " ".join(f"--{key} {value}" for key, value in options.items() if value is not None)
        fitted.accuracy["command"] = f"hsizoo train {image} -m {model} {flags} -o model"
    save_model(fitted, out, overwrite=overwrite)
    if as_json:
        print_json(fitted.accuracy)
    else:
        print(f"{report}\n{protocol.describe()}")
    notice(f"Saved the model in {out}")
