"""`predict`: from a model and a scene to a map."""

from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np
import torch

from hsizoo.console import progress
from hsizoo.data.provenance import HALO, PixelSearch, brightness
from hsizoo.data.scene import Scene
from hsizoo.data.stream import stream
from hsizoo.data.tiles import trimmed
from hsizoo.errors import HSIZooError, check_count
from hsizoo.inference.classifier import SceneClassifier
from hsizoo.inference.outputs import Output
from hsizoo.io.maps import MapHeader, TileWriter, check_map_path, open_map
from hsizoo.models.registry import ModelSource, as_model

Device = str | torch.device


@overload
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray,
    out: None = None,
    *,
    proba: bool = False,
    confidence: bool = False,
    unknown: bool = False,
    device: Device = "auto",
    tile_size: int | None = None,
    check_units: bool = True,
) -> np.ndarray: ...
@overload
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray,
    out: str | PathLike[str],
    *,
    proba: bool = False,
    confidence: bool = False,
    unknown: bool = False,
    device: Device = "auto",
    tile_size: int | None = None,
    check_units: bool = True,
) -> Path: ...
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray,
    out: str | PathLike[str] | None = None,
    *,
    proba: bool = False,
    confidence: bool = False,
    unknown: bool = False,
    device: Device = "auto",
    tile_size: int | None = None,
    check_units: bool = True,
) -> np.ndarray | Path:
    """Classify every pixel of a scene, borders included. The scene's labels are never read.

    Bands are matched by wavelength, and a few missing ones are interpolated. A scene that lacks
    more, or is in other units than the model's training data, is refused.

    Args:
        model: A trained model, a preset's name or a model folder.
        scene: A scene, or a (rows, columns, bands) array.
        out: A `.tif`, `.img` (ENVI), `.npy` or `.png` file to stream the map to.
        proba: Give each class's probability, in the order of `model.class_ids`, instead of ids.
        confidence: Give a value from 0 to 1 instead: the likeliest class's probability. ScaleMix
            lowers it for pixels that resemble no trained class.
        unknown: Give such pixels the class "Unknown", with the id 254 or the next free one. This
            takes a ScaleMix model.
        device: `"auto"` takes CUDA, MPS or the CPU, whichever comes first.
        tile_size: The side of the tiles that are read at a time. By default they take about 64 MB.
        check_units: Set to `False` to accept a scene whose values look like other units.

    Returns:
        The path `out`, if given. Otherwise (rows, columns) of the model's class ids, with 0 where
        the scene has no data. Probabilities are (rows, columns, classes), and they and the
        confidence are NaN there.

    Example:
        ```python
        prediction = predict("dbaie_ip", load_dataset("indian_pines"))
        ```
    """
    if isinstance(scene, str | PathLike):
        raise HSIZooError("predict takes a Scene. Open it with load_scene or load_dataset first.")
    scene = scene if isinstance(scene, Scene) else Scene(scene)
    if tile_size is not None:
        check_count("tile_size", tile_size)
    if out is not None:
        out = Path(out).expanduser()
        check_map_path(out, scene.files, proba or confidence)
    model = as_model(model)
    output = Output(model, proba, confidence, unknown)
    classifier = SceneClassifier(model, scene, device, output=output, check_units=check_units)
    if out is None:
        result = output.blank(scene.shape)
        _run(classifier, result.__setitem__, tile_size, None)
        return result
    search = PixelSearch(model.trained_on, scene)
    header = MapHeader(model.name, output.classes, scene.shape[:2], scene.grid)
    with open_map(out, scene, header, output.layers) as write:
        _run(classifier, write, tile_size, search)
        header.training_pixels = np.argwhere(search.result())
    return out


def _run(
    classifier: SceneClassifier,
    write: TileWriter,
    tile_size: int | None,
    search: PixelSearch | None,
) -> None:
    scene, halo = classifier.scene, max(classifier.model.halo, HALO)

    def convert(spectra: np.ndarray) -> np.ndarray:
        values = classifier.prepared(spectra, spare=1)
        values[..., -1] = 0 if search is None else brightness(spectra, scene.usable_bands)
        return values

    with progress("Classifying", scene.shape[0] * scene.shape[1]) as advance:
        for tile, piece in stream(scene.source, halo, tile_size, convert):
            write(tile, classifier.piece(trimmed(piece[..., :-1], halo - classifier.model.halo)))
            if search is not None:
                search.add(tile, np.nan_to_num(trimmed(piece[..., -1], halo - HALO)))
            advance(tile.shape[0] * tile.shape[1])
            del piece  # before the next is read
