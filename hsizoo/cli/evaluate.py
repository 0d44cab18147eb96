"""`hsizoo evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from hsizoo.cli.common import AsJSON, is_dataset, open_scene, print_json


def evaluate(
    map_: Annotated[Path, typer.Argument(metavar="MAP", help="A map of class ids.")],
    labels: Annotated[str, typer.Option(help="A label file's path, or a data set's name.")],
    as_json: AsJSON = False,
) -> None:
    """Score a map, leaving out the pixels that its model was trained on."""
    import hsizoo
    from hsizoo.io.load import load_labels

    truth = open_scene(labels) if is_dataset(labels) else load_labels(labels)
    report = hsizoo.evaluate(map_, truth, references=True)
    if as_json:
        print_json(report.to_dict())
    else:
        print(report)
