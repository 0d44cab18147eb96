"""`hsizoo evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hsizoo.cli import common


def evaluate(
    map_: Annotated[Path, typer.Argument(metavar="MAP", help="A map of class ids.")],
    labels: Annotated[str, typer.Option(help="A label file's path, or a data set's name.")],
    as_json: common.AsJSON = False,
    label_field: common.LabelField = None,
    layer: common.Layer = None,
    unlabelled: common.Unlabelled = None,
    zero_is_class: common.ZeroIsClass = False,
) -> None:
    """Score a map, leaving out the pixels that its model was trained on."""
    import hsizoo
    from hsizoo.io.load import load_labels
    from hsizoo.io.maps import read_map

    truth: Any
    options = common.label_options(label_field, layer, unlabelled, zero_is_class)
    if common.is_dataset(labels):
        truth = common.open_scene(labels, None, options)
    else:
        raster, _ = read_map(map_)
        truth = load_labels(Path(labels), raster.shape, raster.grid, **options)
    report = hsizoo.evaluate(map_, truth, references=True)
    if as_json:
        common.print_json(report.to_dict())
    else:
        print(report)
