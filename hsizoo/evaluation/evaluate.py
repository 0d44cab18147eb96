"""`evaluate`: from a map and labels to a report."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hsizoo.console import notice
from hsizoo.data.classes import Classes
from hsizoo.data.labels import LabelMap, read_prediction
from hsizoo.data.provenance import training_mask
from hsizoo.data.scene import Scene
from hsizoo.data.source import Source
from hsizoo.errors import HSIZooError
from hsizoo.evaluation.references import Trial, reference_reports
from hsizoo.io.maps import MapHeader, read_map
from hsizoo.metrics import Report

if TYPE_CHECKING:
    from hsizoo.models.registry import ModelSource


class NothingToScore(HSIZooError):
    """No labelled pixel is left once training pixels and no-data are taken away."""


def evaluate(
    prediction: ArrayLike | PathLike[str],
    scene: Scene | LabelMap,
    test: ArrayLike | None = None,
    *,
    model: "ModelSource | None" = None,
    references: bool = False,
) -> Report:
    """Score a map against a scene's labels.

    An array does not know how it was made: give `test` or `model`, or its training pixels count
    too. A map file that hsizoo wrote lists them itself.

    Args:
        prediction: (rows, columns) of class ids, or the path of a map file.
        scene: The scene with its labels.
        test: A boolean map of the pixels to score. By default, all labelled pixels.
        model: The model that made the map. The pixels that it was trained on are left out.
        references: Also score an SVM and the nearest training label, trained on those pixels.

    Example:
        ```python
        report = evaluate(prediction, scene, model=model)
        report.oa, report.aa, report.kappa, report.per_class, report.confusion
        ```
    """
    if not isinstance(scene, Scene | LabelMap):
        raise HSIZooError("evaluate takes a Scene with labels, such as Scene(cube, labels).")
    cube, truth = (None, scene) if isinstance(scene, LabelMap) else (scene, scene.truth)
    asked, trained = truth.within(test, "test"), np.zeros(truth.shape, bool)
    known, header = None, None
    if isinstance(prediction, str | PathLike):
        raster, header = read_map(Path(prediction).expanduser())
        prediction, known = _contents(raster, header, truth.shape, cube)
        if header is not None:
            trained = header.trained(raster, truth.labelled)
        elif model is None and test is None:
            notice("This map does not list its model's training pixels, so all labels are scored.")
    if model is not None:
        from hsizoo.models.registry import as_model  # torch, which scoring a file does not need

        if cube is None:
            raise HSIZooError(
                "A model finds its training pixels by the cube. Give the whole scene."
            )
        model = as_model(model)
        known = known or model.classes
        trained |= training_mask(model.trained_on, cube, asked)
    if known is not None:
        truth = _matched(truth, known)
    predicted = read_prediction(prediction, known or truth.classes, truth.shape)
    if header is not None and test is None and not len(header.training_pixels):
        notice(
            "The model was trained on another scene. If on these same labels, this is optimistic."
        )

    scored = asked & ~trained
    blank = scored & ~predicted.labelled
    if header is not None:  # hsizoo leaves only no-data blank
        scored &= ~blank
    elif cube is not None:
        scored &= ~blank | cube.with_data(blank)
    left_out = int((asked & trained).sum())
    if not scored.any():
        cause = "the model was trained on all of them" if left_out else "there are none with data"
        raise NothingToScore(f"No labelled pixels are left to score: {cause}.")
    classes = predicted.classes | truth.classes
    guesses = np.where(predicted.labelled[scored], predicted.values[scored].astype(int), -1)
    report = replace(
        Report.of(truth.values[scored], guesses, classes),
        left_out=left_out,
        no_data=int((asked & ~trained & ~scored).sum()),
    )
    if references:
        trial = Trial(cube, truth, trained & truth.labelled, scored)
        report.references.update(reference_reports([trial], classes))
    return report


def _contents(
    raster: Source, header: MapHeader | None, shape: tuple[int, ...], cube: Scene | None
) -> tuple[np.ndarray, Classes]:
    """A map file's values and the classes that it names, once it is known to fit the labels."""
    path = raster.files[0]
    if raster.shape[:2] != shape:
        raise HSIZooError(f"{path} has shape {raster.shape[:2]}, but the labels have {shape}.")
    if raster.shape[2] > 1:
        raise HSIZooError(
            f"{path} has {raster.shape[2]} bands. Give a map of class ids, not probabilities."
        )
    if cube is not None and cube.grid and raster.grid:
        from hsizoo.io.geo import same_grid

        if not same_grid(raster.grid, cube.grid, cube.shape):
            raise HSIZooError(f"{path} lies on another grid than the scene, so it is not its map.")
    values = raster.stored(raster.extent)[..., 0]
    if header is not None:
        if (np.mod(values, 1) > 0).any():
            raise HSIZooError(f"{path} is a confidence map. Give a map of class ids.")
        return values, header.classes
    names = {id_: name for id_, name in raster.class_names.items() if id_ > 0}
    values = values if raster.nodata is None else np.ma.masked_equal(values, raster.nodata)
    return values, Classes.of(names, names)


def _matched(truth: LabelMap, known: Classes) -> LabelMap:
    if truth.by_name and not set(truth.classes.names) & set(known.names):
        raise HSIZooError(
            f"The labels' classes ({', '.join(truth.classes.names[:5])}) have no ids, and the map "
            "has none of their names. Name a field of class ids with --label-field."
        )
    truth = truth.matched_to(known)
    lacking = [name for id_, name in truth.classes.name_of.items() if id_ not in known.ids]
    if known and lacking:
        notice(
            f"The map has no class {', '.join(map(repr, lacking))}. Those labels count as errors."
        )
    return truth
