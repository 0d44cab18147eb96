"""`hsizoo benchmark`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hsizoo.cli import common
from hsizoo.errors import HSIZooError


def benchmark(
    images: common.Images,
    models: Annotated[
        list[str],
        typer.Option(
            "--model",
            "-m",
            help="Once for each: an architecture (`dbaie,patch_size=5` sets an argument), a preset "
            "or folder to start from, or svm, knn or nearest_label.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for runs, tables and maps.")],
    labels: common.FileLabels = None,
    protocol: Annotated[
        Literal["paper", "count", "blocks"] | None,
        typer.Option(help="A random share (the default), a count per class, or spatial blocks."),
    ] = None,
    train_size: Annotated[
        float | None,
        typer.Option(parser=common.size, metavar="SIZE", help="Another share or count."),
    ] = None,
    test_labels: Annotated[
        Path | None, typer.Option(help="Test on these, and train on all of --labels.")
    ] = None,
    test_field: Annotated[
        str | None, typer.Option(help="Their field or variable, if not --label-field.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many, counted from 0.")] = 3,
    repeat_under: Annotated[
        float | None, typer.Option(help="Seconds. A slower model gets one seed only.")
    ] = None,
    recipe: common.RecipeName = "fast",
    epochs: common.Epochs = None,
    keep_weights: Annotated[bool, typer.Option("--keep-weights", help="Save the models.")] = False,
    device: common.Device = "auto",
    scheduler: common.Scheduler = None,
    as_json: common.AsJSON = False,
    label_field: common.LabelField = None,
    layer: common.Layer = None,
    unlabelled: common.Unlabelled = None,
    zero_is_class: common.ZeroIsClass = False,
    variable: common.Variable = None,
    band_axis: common.BandAxis = None,
    nodata: common.NoData = None,
) -> None:
    """Compare models on identical splits, and write tables and maps.

    Each run is stored as it ends. The same command goes on where it was stopped.
    """
    if test_labels and (protocol or train_size or len(images) > 1):
        raise HSIZooError("--test-labels takes one image, and no --protocol or --train-size.")
    if test_field and not test_labels:
        raise HSIZooError("--test-field names a field of --test-labels. Give those too.")
    for_labels = common.label_options(label_field, layer, unlabelled, zero_is_class)
    for_cube = {"variable": variable, "band_axis": band_axis, "nodata": nodata}
    opener = common.open_labelled if len(images) == 1 else common.open_mixed
    scenes = opener(images, labels or [], for_labels, for_cube)

    from hsizoo.benchmark.protocols import join_labels
    from hsizoo.benchmark.run import run_benchmark
    from hsizoo.benchmark.tables import Tables, plain_table
    from hsizoo.console import notice
    from hsizoo.io.load import load_labels

    chosen: Any = protocol or "paper"
    if test_labels:
        for_labels["label_field"] = test_field or label_field
        test = load_labels(test_labels, scenes[0].shape, scenes[0].grid, **for_labels)
        scenes[0], chosen = join_labels(scenes[0], test)
    results = run_benchmark(
        models,
        scenes,
        out,
        protocol=chosen,
        train_size=train_size,
        seeds=range(seeds),
        recipe=recipe,
        epochs=epochs,
        repeat_under=repeat_under,
        keep_weights=keep_weights,
        device=device,
        scheduler=scheduler,
    )
    if as_json:
        common.print_json([asdict(result) for result in results])
    else:
        for name in dict.fromkeys(result.scene for result in results):
            tables = Tables([result for result in results if result.scene == name], f"{name}.")
            print(plain_table(tables.summary(), tables.caption))
    notice(f"Wrote the tables and maps to {out}")
