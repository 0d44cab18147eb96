"""`predict`: from a model and a scene to a map."""

import copy
from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np
import torch

from hsizoo.console import progress
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.provenance import find_training_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import Tile
from hsizoo.devices import pick_device
from hsizoo.errors import HSIZooError, check_count
from hsizoo.io.maps import MapHeader, TileWriter, check_map_path, open_map
from hsizoo.models import HSIModel
from hsizoo.models.registry import ModelSource, as_model

Device = str | torch.device


class TileClassifier:
    """Classifies any tile of one scene. The result does not depend on how tiles are cut."""

    def __init__(self, model: HSIModel, scene: Scene, proba: bool, device: torch.device) -> None:
        if model.classes is None:
            raise HSIZooError(
                f"{model.name} has untrained weights, so its map would be noise. Train it with "
                "`fit`, load a preset with pretrained=True, or after a training loop of your own "
                "set `model.classes = scene.classes`."
            )
        if len(model.classes) != model.num_classes:
            raise HSIZooError(
                f"{model.name} has {model.num_classes} logits for {len(model.classes)} classes."
            )
        if scene.shape[2] != model.in_chans:
            raise HSIZooError(
                f"{model.name} takes {model.in_chans} bands, but the scene has {scene.shape[2]}. "
                "Fine-tune it on this sensor with `hsizoo train` or `fit`."
            )
        self.classes, self.scene, self.proba, self.device = model.classes, scene, proba, device
        self.usable = model.preprocess.usable.cpu().numpy()
        self.model = copy.deepcopy(model).to(device, torch.float32).eval()

    def blank(self, shape: tuple[int, ...]) -> np.ndarray:
        """A result that is all no-data."""
        if self.proba:
            return np.full((*shape[:2], len(self.classes)), np.nan, np.float32)
        return np.full(shape[:2], self.classes.nodata, self.classes.dtype)

    @torch.inference_mode()
    def __call__(self, tile: Tile) -> np.ndarray:
        halo, (height, width) = self.model.halo, tile.shape
        piece = self.scene.read(tile, halo)
        valid = valid_pixels(piece, self.usable)
        wanted, result = valid[halo : halo + height, halo : halo + width], self.blank(tile.shape)
        if wanted.any():
            spectra = torch.from_numpy(piece).to(self.device)
            logits = self.model.forward_tile(spectra, valid, np.argwhere(wanted) + halo)
            if self.proba:
                result[wanted] = logits.softmax(dim=1).cpu().numpy()
            else:
                result[wanted] = np.take(self.classes.ids, logits.argmax(dim=1).cpu().numpy())
        return result


@overload
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray,
    out: None = None,
    *,
    proba: bool = False,
    device: Device = "auto",
    tile_size: int | None = None,
) -> np.ndarray: ...
@overload
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray,
    out: str | PathLike[str],
    *,
    proba: bool = False,
    device: Device = "auto",
    tile_size: int | None = None,
) -> Path: ...
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray,
    out: str | PathLike[str] | None = None,
    *,
    proba: bool = False,
    device: Device = "auto",
    tile_size: int | None = None,
) -> np.ndarray | Path:
    """Classify every pixel of a scene, borders included. The scene's labels are never read.

    Args:
        model: A trained model, a preset's name or a model folder.
        scene: A scene, or a (rows, columns, bands) array.
        out: A `.tif`, `.npy` or `.png` file to stream the map to.
        proba: Give each class's probability, in the order of `model.class_ids`, instead of ids.
        device: `"auto"` takes CUDA, MPS or the CPU, whichever comes first.
        tile_size: The side of the tiles that are read at a time. By default they take about 64 MB.

    Returns:
        The path `out`, if given. Otherwise (rows, columns) of the model's class ids, with 0 where
        the scene has no data; or with `proba`, (rows, columns, classes) with NaN there.

    Example:
        ```python
        prediction = predict("dbaie_ip", load_dataset("indian_pines"))
        ```
    """
    scene = scene if isinstance(scene, Scene) else Scene(scene)
    if tile_size is not None:
        check_count("tile_size", tile_size)
    if out is not None:
        check_map_path(Path(out), scene.files, proba)
    model = as_model(model)
    classify = TileClassifier(model, scene, proba, pick_device(device))
    if out is None:
        result = classify.blank(scene.shape)
        _run(classify, result.__setitem__, tile_size)
        return result
    header = MapHeader(model.name, classify.classes, find_training_pixels(model.trained_on, scene))
    with open_map(Path(out), scene, header, proba) as write:
        _run(classify, write, tile_size)
    return Path(out)


def _run(classify: TileClassifier, write: TileWriter, tile_size: int | None) -> None:
    rows, cols, _ = classify.scene.shape
    with progress("Classifying", rows * cols) as advance:
        for tile in classify.scene.tiles(tile_size):
            write(tile, classify(tile))
            advance(tile.shape[0] * tile.shape[1])
