"""The folder that `hsizoo train` leaves: the checkpoint, with its report and a map."""

import json
from collections.abc import Collection
from pathlib import Path

import numpy as np

from hsizoo.atomic import protect_inputs, staged
from hsizoo.console import notice
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import busiest
from hsizoo.inference.predict import predict
from hsizoo.io.maps import read_map
from hsizoo.metrics import Report
from hsizoo.models import HSIModel
from hsizoo.models.checkpoint import CARD, CONFIG, WEIGHTS, check_destination, write_checkpoint
from hsizoo.plots.confusion import save_confusion_picture
from hsizoo.plots.maps import save_map_picture

_REPORT, _CONFUSION, _MAP, _PICTURE = "report.json", "confusion.png", "map.tif", "map.png"
_FILES = (CONFIG, WEIGHTS, CARD, _REPORT, _CONFUSION, _MAP, f"{_MAP}.aux.xml", _PICTURE)
_MAP_SIDE = 640


def check_folder(folder: Path, inputs: Collection[Path], overwrite: bool) -> None:
    """Refuse, before any training, a folder that the results must not go into."""
    protect_inputs([folder / name for name in _FILES], inputs)
    check_destination(folder, _FILES, overwrite)


def write_folder(
    folder: Path, model: HSIModel, report: Report | None, scene: Scene, device: str
) -> None:
    """Write all of the files or none."""
    if scene.shape[0] * scene.shape[1] > _MAP_SIDE**2:
        notice("The folder's map shows a part of the scene. `hsizoo predict` maps all of it.")
        scene = scene.crop(busiest(scene.truth.labelled, _MAP_SIDE))
    with staged(folder) as scratch:
        write_checkpoint(model, scratch)
        text = json.dumps(model.accuracy or {"oa": None}, indent=2, ensure_ascii=False)
        (scratch / _REPORT).write_text(text + "\n", encoding="utf-8")
        if report is not None:
            save_confusion_picture(scratch / _CONFUSION, report)
        raster, _ = read_map(
            predict(model, scene, scratch / _MAP, device=device, check_units=False)
        )
        prediction = np.array(raster.stored(raster.extent)[..., 0])
        del raster  # Windows cannot move a file that is open
        save_map_picture(scratch / _PICTURE, prediction, scene, model.classes)
    if report is None:
        (folder / _CONFUSION).unlink(missing_ok=True)  # it would belong to the replaced model
