"""A model zoo that gives every pixel of a hyperspectral scene a class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that work which needs no torch does not wait for it.
_HOMES = {
    "HSIModel": "models",
    "HSIZooError": "errors",
    "PatchModel": "models",
    "Recipe": "models",
    "Report": "metrics",
    "Scene": "data.scene",
    "Split": "data.splits",
    "create_model": "models",
    "evaluate": "evaluation.evaluate",
    "export_model": "export",
    "fit": "training.fit",
    "list_blocks": "blocks",
    "list_models": "models",
    "load_dataset": "datasets.load",
    "load_model": "models",
    "load_scene": "io.load",
    "plot_map": "plots.maps",
    "predict": "inference.predict",
    "pretrain": "training.scalemix.pretrain",
    "push_to_hub": "hub",
    "register_block": "blocks",
    "register_model": "models",
    "run_benchmark": "benchmark.run",
    "save_model": "models",
    "split_labels": "data.splits",
}

__all__ = list(_HOMES)

if TYPE_CHECKING:
    from hsizoo.benchmark.run import run_benchmark as run_benchmark
    from hsizoo.blocks import list_blocks as list_blocks
    from hsizoo.blocks import register_block as register_block
    from hsizoo.data.scene import Scene as Scene
    from hsizoo.data.splits import Split as Split
    from hsizoo.data.splits import split_labels as split_labels
    from hsizoo.datasets.load import load_dataset as load_dataset
    from hsizoo.errors import HSIZooError as HSIZooError
    from hsizoo.evaluation.evaluate import evaluate as evaluate
    from hsizoo.export import export_model as export_model
    from hsizoo.hub import push_to_hub as push_to_hub
    from hsizoo.inference.predict import predict as predict
    from hsizoo.io.load import load_scene as load_scene
    from hsizoo.metrics import Report as Report
    from hsizoo.models import HSIModel as HSIModel
    from hsizoo.models import PatchModel as PatchModel
    from hsizoo.models import Recipe as Recipe
    from hsizoo.models import create_model as create_model
    from hsizoo.models import list_models as list_models
    from hsizoo.models import load_model as load_model
    from hsizoo.models import register_model as register_model
    from hsizoo.models import save_model as save_model
    from hsizoo.plots.maps import plot_map as plot_map
    from hsizoo.training.fit import fit as fit
    from hsizoo.training.scalemix.pretrain import pretrain as pretrain


def __getattr__(name: str) -> Any:
    if name in ("blocks", "models"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
