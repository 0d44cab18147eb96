"""What every model of the zoo has, whatever its architecture."""

import copy
import inspect
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor, nn

from hsizoo.blocks.folding import fold_norms
from hsizoo.data.classes import Classes
from hsizoo.data.provenance import TrainingPixels
from hsizoo.data.scene import Scene
from hsizoo.data.statistics import BandStatistics
from hsizoo.devices import is_known_code
from hsizoo.errors import HSIZooError
from hsizoo.models.preprocessing import Standardisation
from hsizoo.models.recipe import Recipe


class HSIModel(nn.Module):
    """A classifier that carries its preprocessing, its classes and a record of its training.

    A subclass's constructor takes `in_chans` and `num_classes`, only JSON values beyond them, and
    ends by calling `reset_classifier`.

    Attributes:
        recipe: How `fit` trains it by default.
        authors_recipe: How its authors trained it, if it is a published model.
        in_chans: The number of bands that it takes, usable or not.
        num_classes: The number of logits.
        num_features: The width of the features that the head reads.
        halo: How many pixels on each side of a pixel can affect its class.
        preprocess: The map from the scene's units to the network's input.
        model_args: The constructor's arguments.
        name: The preset or folder that it was loaded from, or else its architecture.
        wavelengths: The band centres of its training data in nm, if known.
        classes: The id, name and colour of each logit. `None` while the head is untrained.
        trained_on: The labelled pixels that it has seen, by scene.
        history: One summary for each fit that led to these weights.
        accuracy: The test result that `hsizoo train` stored with it, if any.
    """

    architecture: ClassVar[str] = ""
    recipe: ClassVar[Recipe] = Recipe()
    authors_recipe: ClassVar[Recipe | None] = None

    model_args: dict[str, Any]
    num_features: int
    head: nn.Module

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        model = super().__new__(cls)
        bound = inspect.signature(cls.__init__).bind_partial(model, *args, **kwargs)
        bound.apply_defaults()
        named = list(bound.arguments.items())[1 : len(bound.args)]
        model.model_args = dict(named) | bound.kwargs
        return model

    def __init__(
        self, in_chans: int, num_classes: int, halo: int, preprocess: Standardisation | None = None
    ) -> None:
        super().__init__()
        self.in_chans, self.num_classes, self.halo = in_chans, num_classes, halo
        self.preprocess = Standardisation(in_chans) if preprocess is None else preprocess
        self.name = self.architecture
        self.wavelengths: np.ndarray | None = None
        self.classes: Classes | None = None
        self.trained_on: list[TrainingPixels] = []
        self.history: list[dict[str, Any]] = []
        self.accuracy: dict[str, Any] | None = None

    @property
    def class_ids(self) -> list[int]:
        """The class id of each logit."""
        return [] if self.classes is None else list(self.classes.ids)

    @property
    def class_names(self) -> dict[int, str]:
        """Class names by id."""
        return {} if self.classes is None else self.classes.name_of

    @property
    def pretrained_cfg(self) -> dict[str, Any]:
        """The description that timm's tools read. The model normalises its own input."""
        side = getattr(self, "patch_size", 2 * self.halo + 1)
        return {
            "input_size": (self.in_chans, side, side),
            "num_classes": self.num_classes,
            "mean": (0.0,),
            "std": (1.0,),
            "crop_pct": 1.0,
            "first_conv": None,
            "classifier": "head",
        }

    def rebuilt(self, **changes: Any) -> Self:
        """The same architecture with new random weights, and some arguments changed."""
        return type(self)(**self.model_args | changes)

    def inherit(self, parent: "HSIModel") -> None:
        """Take over the name and the training record of a model whose weights this one reuses."""
        self.name = parent.name
        self.trained_on, self.history = list(parent.trained_on), list(parent.history)

    def get_classifier(self) -> nn.Module:
        """The head."""
        return self.head

    def reset_classifier(self, num_classes: int, global_pool: str | None = None) -> None:
        """Put in a new, untrained head; with 0 classes, the model returns its features.

        `global_pool` is there for timm's callers, and has no effect.
        """
        self.num_classes = self.model_args["num_classes"] = num_classes
        self.classes = self.accuracy = None
        head = self.new_head(num_classes) if num_classes else nn.Identity()
        self.head = head.to(self.preprocess.mean)

    def new_head(self, num_classes: int) -> nn.Module:
        """An untrained map from (..., `num_features`) to logits."""
        return nn.Linear(self.num_features, num_classes)

    def fit_preprocessing(self, statistics: BandStatistics) -> None:
        """Fit all that is learned from pixels without their labels."""
        self.preprocess.fit(statistics)

    def prepare_for(self, scene: Scene, train: ArrayLike | None = None) -> Self:
        """Get ready for a training loop of your own, in place. `fit` needs no such call.

        This fits the preprocessing, takes the scene's wavelengths and the classes under the boolean
        map `train`, and records those pixels, so that they are never scored. A head for other
        classes is replaced, so make the optimiser afterwards.
        """
        if scene.shape[2] != self.in_chans:
            raise HSIZooError(
                f"{self.name} takes {self.in_chans} bands. Create it with "
                f"in_chans={scene.shape[2]} for this scene."
            )
        mask = scene.truth.within(train, "train")
        if not mask.any():
            raise HSIZooError("The training pixels have no labels.")
        classes = scene.classes.select(np.unique(scene.truth.values[mask]))
        if len(classes) != self.num_classes or self.class_names not in ({}, classes.name_of):
            self.reset_classifier(len(classes))
        self.fit_preprocessing(BandStatistics.of([scene]))
        self.wavelengths, self.classes, self.accuracy = scene.wavelengths, classes, None
        self.trained_on.append(TrainingPixels.record(scene, mask))
        self.history.append({"labels": int(mask.sum())})
        return self

    def forward_features(self, x: Tensor) -> Tensor:
        """From the input, in the scene's own units, to the features that the head reads."""
        raise NotImplementedError

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        """From features to logits, or with `pre_logits` to the head's input."""
        return features if pre_logits else self.head(features)

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))

    def for_prediction(self) -> Self:
        """A float32 copy in evaluation mode, which `predict` and `export_model` run.

        An architecture may fold its fixed weights together here, as long as the logits stay.
        """
        model = copy.deepcopy(self).float().eval()
        if is_known_code(model):
            fold_norms(model)
        return model

    def forward_tile(self, tile: Tensor, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        """The head's (n, `num_features`) input for some pixels of a tile. `predict` calls this.

        Args:
            tile: (rows, columns, channels) from `preprocess`.
            valid: A boolean map of the tile's pixels that have data. The others hold anything.
            centres: (n, 2) positions of valid pixels, each at least `halo` from the tile's edges.
        """
        raise NotImplementedError

    @property
    def knows_its_classes(self) -> bool:
        """Whether it can tell, by `strangeness`, when a pixel is of none of its classes."""
        return False

    def strangeness(self, features: Tensor) -> Tensor:
        """For the result of `forward_tile`: (n,) values, above 1 where no class is resembled."""
        raise NotImplementedError
