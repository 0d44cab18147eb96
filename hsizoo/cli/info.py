"""`hsizoo info`."""

from pathlib import Path
from typing import Annotated

import typer

from hsizoo.cli import common
from hsizoo.errors import HSIZooError


def info(
    image: Annotated[str, typer.Argument(help="A cube's path, or a data set's name.")],
    labels: Annotated[Path | None, typer.Option(help="A raster, vector or CSV file.")] = None,
    quicklook: Annotated[
        Path | None, typer.Option(help="Write a PNG of the scene and its classes' mean spectra.")
    ] = None,
    as_json: common.AsJSON = False,
    label_field: common.LabelField = None,
    layer: common.Layer = None,
    unlabelled: common.Unlabelled = None,
    zero_is_class: common.ZeroIsClass = False,
    variable: common.Variable = None,
    band_axis: common.BandAxis = None,
    nodata: common.NoData = None,
) -> None:
    """Show how a cube and its labels are read, and what is inferred."""
    from hsizoo.atomic import protect_inputs
    from hsizoo.io.describe import as_text, describe

    if quicklook is not None and quicklook.suffix.lower() != ".png":
        raise HSIZooError(f"The quicklook's name must end in .png, unlike {quicklook}.")
    for_labels = common.label_options(label_field, layer, unlabelled, zero_is_class)
    scene = common.open_scene(
        image, labels, for_labels, variable=variable, band_axis=band_axis, nodata=nodata
    )
    facts = describe(scene)
    if quicklook is not None:
        from hsizoo.plots.quicklook import save_quicklook

        protect_inputs([quicklook], scene.files)
        save_quicklook(quicklook, scene)
    if as_json:
        common.print_json(facts)
    else:
        print(as_text(facts))
