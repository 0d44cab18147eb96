"""The factory. This is the one module that knows timm's registry."""

import inspect
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import timm.models

from hsizoo.blocks.registry import IMPORT_FIRST, claim_name
from hsizoo.errors import HSIZooError, check_count, unknown_name
from hsizoo.models import remote
from hsizoo.models.adapt import resize
from hsizoo.models.base import HSIModel
from hsizoo.models.checkpoint import CONFIG, WEIGHTS, differing_tensors, read_config, restore

ModelType = TypeVar("ModelType", bound=type[HSIModel])
ModelSource = HSIModel | str | PathLike[str]

_LOCAL = "local-dir:"
_PACKAGE = Path(__file__).parents[1]
# A wheel has the weights inside the package; a checkout has them beside it.
_WEIGHTS = (
    _PACKAGE / "_weights" if (_PACKAGE / "_weights").is_dir() else _PACKAGE.parent / "weights"
)

_architectures: dict[str, type[HSIModel]] = {}
_presets = {config.parent.name: config.parent for config in sorted(_WEIGHTS.glob(f"*/{CONFIG}"))}

default_cfgs: dict[str, Any] = {}  # timm looks for this name in an entry point's module


def register_model(name: str) -> Callable[[ModelType], ModelType]:
    """Class decorator that adds an `HSIModel` subclass to the zoo, and to timm, as `name`.

    Example:
        ```python
        @register_model("mean_mlp")
        class MeanMLP(PatchModel):
            def __init__(self, in_chans=200, num_classes=16, patch_size=5):
                super().__init__(in_chans, num_classes, patch_size)
                self.hidden = nn.Linear(in_chans, 64)
                self.num_features = 64
                self.reset_classifier(num_classes)

            def forward_windows(self, x):
                return self.hidden(x.mean(dim=(2, 3))).relu()
        ```
    """

    def register(cls: ModelType) -> ModelType:
        if not (inspect.isclass(cls) and issubclass(cls, HSIModel)):
            raise HSIZooError("Only a subclass of PatchModel or HSIModel can be registered.")
        if not name.isidentifier():
            raise HSIZooError(f"A model's name is letters, digits and underscores, not {name!r}.")
        if name not in _architectures:
            if timm.is_model(name):
                raise HSIZooError(f"The name {name!r} is taken. Choose another.")
            _enter_in_timm(name)
        claim_name(_architectures, name, cls)
        cls.architecture = name
        return cls

    return register


def list_models(filter: str = "", pretrained: bool = False) -> list[str]:
    """The names that `create_model` takes.

    Args:
        filter: A wildcard pattern, such as `"dbaie*"`.
        pretrained: Only the presets, which come with weights.
    """
    module = __name__.rpartition(".")[2]
    names = timm.list_models(filter, module=module, pretrained=pretrained, include_tags=False)
    return [name for name in names if name in _architectures or name in _presets]


def create_model(
    name: str | PathLike[str] = "dbaie_ip",
    pretrained: bool = False,
    *,
    in_chans: int | None = None,
    num_classes: int | None = None,
    **model_args: Any,
) -> HSIModel:
    """Build a model. With weights it comes in evaluation mode, ready to use.

    Args:
        name: An architecture, a preset, a model folder, or `"hf-hub:org/name[@revision]"`.
            The last two always load their weights.
        pretrained: Load a preset's weights.
        in_chans: The number of bands. Weights that depend on another count are made afresh.
        num_classes: The number of classes. Another count than the weights' resets the head.
        **model_args: Further arguments of the architecture.

    Example:
        ```python
        model = create_model("dbaie_ip", pretrained=True)
        ablated = create_model("dbaie", in_chans=103, num_classes=9, encoder=None)
        ```
    """
    counts = {"in_chans": in_chans, "num_classes": num_classes}
    counts = {key: value for key, value in counts.items() if value is not None}
    if not isinstance(name, str) or (name not in _architectures and name not in _presets):
        pretrained = True
    if not pretrained:
        if name in _architectures:
            return _build(str(name), model_args | counts)
        config = read_config(_presets[str(name)], name)
        return _build(config["architecture"], config["model_args"] | model_args | counts)
    model = load_model(name)
    if model_args := {
        k: v for k, v in model_args.items() if (k, v) not in model.model_args.items()
    }:
        model = _with_args(model, model_args)
    return resize(model, **counts) if counts else model


def load_model(source: str | PathLike[str]) -> HSIModel:
    """Load a model with its weights, on the CPU and in evaluation mode.

    Args:
        source: A preset, a model folder, or `"hf-hub:org/name[@revision]"`. A preset's name wins
            over a folder of that name, which `./name` or a `Path` selects.
    """
    on_hub = isinstance(source, str) and source.startswith(remote.PREFIX)
    folder = remote.download(str(source)) if on_hub else _locate(source)
    origin = source if on_hub else folder
    config = read_config(folder, origin)
    if config["architecture"] not in _architectures:
        raise HSIZooError(
            f"{origin} holds the architecture {config['architecture']!r}, which is not registered. "
            f"{IMPORT_FIRST} Otherwise upgrade hsizoo."
        )
    build = partial(_build, config["architecture"], config["model_args"])
    model = restore(build, folder, config, origin)
    model.name = str(source) if on_hub else folder.resolve().name
    return model.eval()


def registered_models() -> dict[str, type[HSIModel]]:
    """The architectures' classes by name."""
    return dict(_architectures)


def is_architecture(source: ModelSource) -> bool:
    """Whether `source` names an architecture, as opposed to weights."""
    return isinstance(source, str) and source in _architectures


def as_model(source: ModelSource) -> HSIModel:
    """The model itself, or the weights that `source` names."""
    if isinstance(source, HSIModel):
        return source
    if not isinstance(source, str | PathLike):
        raise HSIZooError(f"Expected an hsizoo model or its name, not {type(source).__name__}.")
    return load_model(source)


def _locate(source: str | PathLike[str]) -> Path:
    if isinstance(source, str):
        if source in _presets:
            return _presets[source]
        if source in _architectures:
            raise HSIZooError(
                f"{source!r} is an architecture, which has no weights. Train it, give a model "
                f"folder's path, or take a preset: {', '.join(_presets)}."
            )
        if source.isidentifier() and not Path(source).exists():
            raise unknown_name("model", source, list_models())
        source = source.removeprefix(_LOCAL)
    folder = Path(source).expanduser()
    if folder.name in (CONFIG, WEIGHTS):
        folder = folder.parent
    if not folder.is_dir():
        on_hub = f" For one on the Hub, write {remote.PREFIX}{source}." * remote.is_repository(
            str(source)
        )
        raise HSIZooError(f"There is no model folder at {folder}.{on_hub}")
    return folder


def _build(architecture: str, arguments: dict[str, Any]) -> HSIModel:
    cls = _architectures[architecture]
    known = inspect.signature(cls.__init__).parameters
    open_ended = any(argument.kind is argument.VAR_KEYWORD for argument in known.values())
    for key, value in arguments.items():
        if key not in known and not open_ended:
            raise unknown_name(f"{architecture} argument", key, list(known)[1:])
        if key in ("in_chans", "patch_size", "num_classes"):
            check_count(key, value, minimum=0 if key == "num_classes" else 1)
    try:
        return cls(**arguments)
    except HSIZooError:
        raise
    except (TypeError, ValueError, RuntimeError, ArithmeticError) as error:
        cause = str(error).partition("\n")[0]
        raise HSIZooError(f"Cannot build {architecture} with these arguments: {cause}") from error


def _with_args(model: HSIModel, changes: dict[str, Any]) -> HSIModel:
    """The same weights under other arguments, such as another dropout rate."""
    changed = _build(model.architecture, model.model_args | changes)
    if misfits := differing_tensors(model.state_dict(), changed.state_dict()):
        raise HSIZooError(
            f"The weights of {model.name} do not fit {changes} ({misfits[0]} differs). "
            f"To train that from scratch, create {model.architecture!r}."
        )
    changed.load_state_dict(model.state_dict())
    changed.inherit(model)
    changed.wavelengths, changed.classes = model.wavelengths, model.classes
    return changed.eval()


def _enter_in_timm(name: str) -> None:
    def entry_point(
        pretrained: bool = False,
        pretrained_cfg: Any = None,
        pretrained_cfg_overlay: Any = None,
        pretrained_model_args: Any = None,
        cache_dir: Any = None,
        **arguments: Any,
    ) -> HSIModel:
        # For "local-dir:" and "hf-hub:", timm reads the config and calls its architecture's entry.
        origin = pretrained_cfg if isinstance(pretrained_cfg, dict) else {}
        origin = origin | (pretrained_cfg_overlay or {})
        if origin.get("file"):
            return create_model(Path(origin["file"]), **arguments)
        if origin.get("hf_hub_id"):
            return create_model(remote.PREFIX + origin["hf_hub_id"], **arguments)
        return create_model(name, pretrained, **arguments)

    entry_point.__name__ = name
    weights = {"file": str(_presets[name] / WEIGHTS)} if name in _presets else {}
    default_cfgs.update(timm.models.generate_default_cfgs({name: weights}))
    timm.models.register_model(entry_point)


for _name in _presets:
    _enter_in_timm(_name)
