"""`predict`: from a model and a scene to a map."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from hsizoo.cluster import Cluster, Scheduler, connected
from hsizoo.console import progress
from hsizoo.data.provenance import PixelSearch
from hsizoo.data.scene import Scene
from hsizoo.devices import Device
from hsizoo.errors import HSIZooError, about, check_count
from hsizoo.inference.inputs import match_scene
from hsizoo.inference.outputs import Output
from hsizoo.inference.region import Finished, Region
from hsizoo.io.maps import MapHeader, TileWriter, check_map_path, open_map
from hsizoo.models import HSIModel
from hsizoo.models.registry import ModelSource, as_model

Out = str | PathLike[str]

_PARTS_PER_THREAD = 4  # so that no worker idles long while the last parts finish


class _Options(TypedDict, total=False):
    proba: bool
    confidence: bool
    unknown: bool
    device: Device
    scheduler: Scheduler
    tile_size: int | None
    check_units: bool


@overload
def predict(
    model: ModelSource, scene: Scene | np.ndarray, out: None = None, **options: Unpack[_Options]
) -> np.ndarray: ...
@overload
def predict(
    model: ModelSource, scene: Scene | np.ndarray, out: Out, **options: Unpack[_Options]
) -> Path: ...
@overload
def predict(
    model: ModelSource,
    scene: list[Scene],
    out: Sequence[Out | None] | None = None,
    **options: Unpack[_Options],
) -> list[Any]: ...
def predict(
    model: ModelSource,
    scene: Scene | np.ndarray | list[Scene],
    out: Out | Sequence[Out | None] | None = None,
    *,
    proba: bool = False,
    confidence: bool = False,
    unknown: bool = False,
    device: Device = "auto",
    scheduler: Scheduler = None,
    tile_size: int | None = None,
    check_units: bool = True,
) -> np.ndarray | Path | list[Any]:
    """Classify every pixel of a scene, borders included. The scene's labels are never read.

    Bands are matched by wavelength, and a few missing ones are interpolated. A scene that lacks
    more, or is in other units than the model's training data, is refused.

    Args:
        model: A trained model, a preset's name, a model folder or `"hf-hub:org/name"`.
        scene: A scene or a (rows, columns, bands) array. Or a list of scenes, for a list of maps.
        out: A `.tif`, `.img` (ENVI), `.npy` or `.png` file to stream the map to, or a list.
        proba: Give each class's probability, in the order of `model.class_ids`, instead of ids.
        confidence: Give a value from 0 to 1 instead: the likeliest class's probability. ScaleMix
            lowers it for pixels that resemble no trained class.
        unknown: Give such pixels the class "Unknown", with the id 254 or the next free one. This
            takes a ScaleMix model.
        device: `"auto"` takes CUDA, MPS or the CPU, whichever comes first.
        scheduler: A dask scheduler's address or a `Client`, whose workers then do the work.
        tile_size: The side of the tiles that are read at a time. By default they take about 64 MB,
            or up to four times that on a GPU.
        check_units: Set to `False` to accept a scene whose values look like other units.

    Returns:
        The path `out`, if given. Otherwise (rows, columns) of the model's class ids, with 0 where
        the scene has no data. Probabilities are (rows, columns, classes), and they and the
        confidence are NaN there.

    Example:
        ```python
        prediction = predict(model, scene)
        predict(model, scene, "confidence.tif", confidence=True)
        ```
    """
    several = isinstance(scene, list | tuple)
    scenes, paths = _pairs(scene, out, several)
    if tile_size is not None:
        check_count("tile_size", tile_size)
    for target in filter(None, paths):
        check_map_path(target, [file for one in scenes for file in one.files], proba or confidence)
    model = as_model(model)
    output, regions = Output(model, proba, confidence, unknown), []
    for number, (one, path) in enumerate(zip(scenes, paths, strict=True), start=1):
        with about(one.name or f"Scene {number}") if several else nullcontext():
            bands, source = match_scene(model, one, check_units), one.source
        bright = None if path is None else one.usable_bands
        regions.append(Region(source, source.extent, bands, output, device, tile_size, bright))
    with connected(scheduler) as cluster, closing(_tiles(model, regions, cluster)) as maps:
        results = [
            _assemble(model, one, output, path, tiles)
            for one, path, tiles in zip(scenes, paths, maps, strict=True)
        ]
    return results if several else results[0]


def _pairs(scene: Any, out: Any, several: bool) -> tuple[list[Scene], list[Path | None]]:
    scenes = scene if several else [scene]
    outs = out if isinstance(out, list | tuple) else [out] * (len(scenes) if out is None else 1)
    if any(isinstance(one, str | PathLike) for one in scenes):
        raise HSIZooError("predict takes a Scene. Open it with load_scene or load_dataset first.")
    paths = [None if one is None else Path(one).expanduser() for one in outs]
    files = [str(path.resolve()).lower() for path in paths if path]
    if len(paths) != len(scenes) or len(set(files)) < len(files):
        raise HSIZooError(f"Give `out` a path of its own for each of the {len(scenes)} scenes.")
    return [one if isinstance(one, Scene) else Scene(one) for one in scenes], paths


def _tiles(
    model: HSIModel, regions: list[Region], cluster: Cluster | None
) -> Generator[Iterator[Finished], None, None]:
    """Yield each scene's finished tiles. Workers go on to later scenes while one is written."""
    if cluster is None:
        yield from (region.tiles(model) for region in regions)
        return
    cluster.check_sees(region.source.path for region in regions)
    count = _PARTS_PER_THREAD * cluster.size
    parts = [region.parts(count, model.halo) for region in regions]
    calls = ((part.all_tiles, model) for part in chain(*parts))
    with closing(cluster.results(calls, ahead=count)) as results:
        yield from (chain.from_iterable(islice(results, len(own))) for own in parts)


def _assemble(
    model: HSIModel, scene: Scene, output: Output, path: Path | None, tiles: Iterable[Finished]
) -> np.ndarray | Path:
    """Put the tiles into an array, or into a file whose header lists the training pixels."""
    result: np.ndarray | Path
    write: TileWriter
    with ExitStack() as stack:
        if path is None:
            result = output.blank(scene.shape)
            write = result.__setitem__
        else:
            result, search = path, PixelSearch(model.trained_on, scene)
            header = MapHeader(model.name, output.classes, scene.shape[:2], scene.grid)
            write = stack.enter_context(open_map(path, scene, header, output.layers))
        with progress("Classifying", scene.shape[0] * scene.shape[1]) as advance:
            for tile, values, brightness in tiles:
                write(tile, values)
                if brightness is not None:
                    search.add(tile, brightness)
                advance(tile.shape[0] * tile.shape[1])
        if path is not None:
            header.training_pixels = np.argwhere(search.result())
    return result
