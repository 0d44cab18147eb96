"""`hsizoo predict`."""

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hsizoo.cli import common
from hsizoo.datasets.catalogue import catalogue
from hsizoo.errors import HSIZooError, about

if TYPE_CHECKING:
    from hsizoo.data.scene import Scene
    from hsizoo.metrics import Report
    from hsizoo.models import HSIModel

_MAX_OPEN = 16  # scenes that a cluster works on together. Each holds a sample of about 100 MB.


def predict(
    images: common.Images,
    out: Annotated[
        str,
        typer.Option(
            "--out",
            "-o",
            help="A .tif, .img, .npy or .png file, or a folder for one GeoTIFF per image.",
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", help="A preset, a folder or hf-hub:org/name."),
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Write class probabilities.")] = False,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Write the confidence, from 0 to 1.")
    ] = False,
    unknown: Annotated[
        bool, typer.Option("--unknown", help="Mark pixels that resemble no trained class.")
    ] = False,
    ignore_units: Annotated[
        bool, typer.Option("--ignore-units", help="Accept values that look like other units.")
    ] = False,
    device: common.Device = "auto",
    scheduler: common.Scheduler = None,
    as_json: common.AsJSON = False,
    variable: common.Variable = None,
    band_axis: common.BandAxis = None,
    nodata: common.NoData = None,
) -> None:
    """Classify every pixel and write the map. For a data set, print the accuracy too."""
    from hsizoo.console import notice
    from hsizoo.io.maps import check_map_path

    sources = [model or _default_model(image) for image in images]
    paths = _map_paths(images, out)
    for_cube = {"variable": variable, "band_axis": band_axis, "nodata": nodata}
    open_ = lru_cache(1)(lambda image: common.open_scene(image, False, None, **for_cube))
    # Every file is opened, and let go again, before the first of what may be many slow maps.
    inputs = [file for image in images for file in open_(image).files]
    for path in paths:
        check_map_path(path, inputs, proba or confidence)

    import hsizoo
    from hsizoo.cluster import connected

    models = {source: hsizoo.load_model(source) for source in set(sources)}
    options: dict[str, Any] = {"proba": proba, "confidence": confidence, "unknown": unknown}
    options |= {"device": device, "check_units": not ignore_units}
    results = []
    with connected(scheduler) as cluster:
        at_once = min(cluster.size, _MAX_OPEN) if cluster and model else 1
        for start in range(0, len(images), at_once):
            names, files = images[start : start + at_once], paths[start : start + at_once]
            learned, scenes = models[sources[start]], list(map(open_, names))
            outs = [None if file.suffix.lower() == ".png" else file for file in files]
            maps = hsizoo.predict(learned, scenes, outs, scheduler=cluster, **options)
            for image, path, scene, prediction in zip(names, files, scenes, maps, strict=True):
                with about(image):
                    report = _finish(learned, scene, path, prediction, options)
                if report is not None and not as_json:
                    print(report)
                notice(f"Wrote {path}")
                accuracy = report and report.to_dict()
                results.append({"image": image, "map": str(path), "accuracy": accuracy})
    if as_json:
        common.print_json(results)


def _default_model(image: str) -> str:
    if not common.is_dataset(image):
        raise HSIZooError(f"Name the model for {image} with -m: a preset or a model folder.")
    if (preset := catalogue()[image].preset) is None:
        raise HSIZooError(
            f"No weights ship for {image}. Make some with `hsizoo train {image} -o model`, "
            "then give `-m model`."
        )
    return preset


def _map_paths(images: list[str], out: str) -> list[Path]:
    folder = Path(out)
    if folder.suffix and not folder.is_dir() and not out.endswith(("/", "\\")):
        if len(images) > 1:
            raise HSIZooError(f"{len(images)} maps do not fit in {out}. Give a folder after -o.")
        return [folder]
    paths = [folder / f"{_stem(image)}.tif" for image in images]
    if len({path.name.lower() for path in paths}) < len(paths):
        raise HSIZooError("Two images have the same name, and so would their maps. Run them apart.")
    return paths


def _stem(image: str) -> str:
    """A file's name without its suffix; `flight.img.hdr` loses both."""
    return re.sub(r"(?i)\.(img|dat|raw|bin|bsq|bil|bip)$", "", Path(image).stem)


def _finish(
    model: "HSIModel", scene: "Scene", path: Path, prediction: Any, options: dict[str, Any]
) -> "Report | None":
    """Draw a map that is to be a picture, and score it on labels that the model has not seen."""
    import hsizoo
    from hsizoo.console import notice
    from hsizoo.evaluation.evaluate import NothingToScore

    if not isinstance(prediction, Path):
        from hsizoo.inference.outputs import Output
        from hsizoo.plots.maps import save_map_picture

        save_map_picture(path, prediction, scene, Output(model, unknown=options["unknown"]).classes)
    if scene.labels is None or options["proba"] or options["confidence"]:
        return None
    try:
        return hsizoo.evaluate(prediction, scene, model=model, references=True)
    except NothingToScore as reason:
        notice(str(reason))
        return None
