"""`export_model`: a model as one ONNX file."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from hsizoo import __version__
from hsizoo.atomic import staged
from hsizoo.errors import HSIZooError, extra
from hsizoo.inference.inputs import trained_classes
from hsizoo.models import HSIModel, PatchModel
from hsizoo.models.registry import ModelSource, as_model

OPSET = 18


def export_model(model: ModelSource, out: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a trained model as ONNX, with its preprocessing inside. This takes the `onnx` extra.

    The input `spectra` is float32 in the scene's own units, with NaN for no-data: (batch, bands, w,
    w) for a patch model, and (batch, bands, rows, columns) for ScaleMix. The output is `logits`.
    The metadata holds `classes`, `wavelengths`, `halo` and `architecture`, each as JSON.

    Args:
        model: A trained model, a preset's name, a model folder or `"hf-hub:org/name"`.
        out: The `.onnx` file.
        overwrite: Replace that file if it exists.

    Example:
        ```python
        export_model("cnn3d_ip", "cnn3d_ip.onnx")
        ```
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx":
        raise HSIZooError(f"The export's name must end in .onnx, unlike {path}.")
    if path.exists() and not overwrite:
        raise HSIZooError(f"{path} exists. Replace it with --overwrite (overwrite=True).")
    model = as_model(model)
    metadata = {
        "architecture": model.architecture,
        "classes": trained_classes(model).rows(),
        "wavelengths": None if model.wavelengths is None else list(map(float, model.wavelengths)),
        "halo": model.halo,
    }
    with extra("onnx"):
        from onnxscript import ir
    graph = _traced(model)
    # Each node would name the line that it came from, with this machine's paths.
    ir.passes.common.ClearMetadataAndDocStringPass()(graph)
    graph.producer_name, graph.producer_version = "hsizoo", __version__
    graph.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    with staged(path.parent) as scratch:
        ir.save(graph, scratch / path.name, format="protobuf")
    return path


def _traced(model: HSIModel) -> Any:
    shape, axes = (2, *model.pretrained_cfg["input_size"]), {0: "batch"}
    if not isinstance(model, PatchModel):
        axes |= {2: "rows", 3: "columns"}
    try:
        with _quiet(), torch.no_grad():
            program: Any = torch.onnx.export(
                model.for_prediction().cpu(),
                (torch.ones(shape),),
                input_names=["spectra"],
                output_names=["logits"],
                dynamic_shapes=(axes,),
                opset_version=OPSET,
                dynamo=True,
                optimize=False,  # it is slow, and runtimes do the same when they load a model
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise HSIZooError(f"torch cannot export {model.name}: {cause}") from error
    if any(isinstance(program.model.graph.inputs[0].shape[axis], int) for axis in axes):
        raise HSIZooError(
            f"The code of {model.name} fixes its input's size, as a loop over the batch does."
        )
    return program.model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's remarks are about its own workings."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
