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
_MAPS = (_MAP, f"{_MAP}.aux.xml", _PICTURE)
_FILES = (CONFIG, WEIGHTS, CARD, _REPORT, _CONFUSION, *_MAPS)
_MAP_SIDE = 640


def check_folder(folder: Path, inputs: Collection[Path], overwrite: bool) -> None:
    """Refuse, before any training, a folder that the results must not go into."""
    protect_inputs([folder / name for name in _FILES], inputs)
    check_destination(folder, _FILES, overwrite)


def write_folder(
    folder: Path, model: HSIModel, report: Report | None, scene: Scene | None, device: str
) -> None:
    """Write all of the files or none. Without a scene, there is no map."""
    with staged(folder) as scratch:
        write_checkpoint(model, scratch)
        text = json.dumps(model.accuracy or {"oa": None}, indent=2, ensure_ascii=False)
        (scratch / _REPORT).write_text(text + "\n", encoding="utf-8")
        if report is not None:
            save_confusion_picture(scratch / _CONFUSION, report)
        if scene is not None:
            _write_map(scratch, model, scene, device)
    for name in (_CONFUSION,) * (report is None) + _MAPS * (scene is None):
        (folder / name).unlink(missing_ok=True)  # it would belong to the replaced model


def _write_map(folder: Path, model: HSIModel, scene: Scene, device: str) -> None:
    if scene.shape[0] * scene.shape[1] > _MAP_SIDE**2:
        notice("The folder's map shows a part of the scene. `hsizoo predict` maps all of it.")
        scene = scene.crop(busiest(scene.truth.labelled, _MAP_SIDE))
    raster, _ = read_map(predict(model, scene, folder / _MAP, device=device, check_units=False))
    prediction = np.array(raster.stored(raster.extent)[..., 0])
    save_map_picture(folder / _PICTURE, prediction, scene, model.classes)
