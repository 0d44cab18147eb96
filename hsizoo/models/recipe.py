"""How a model is trained. Each architecture carries its own default."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

from hsizoo.errors import check_count, unknown_name

Optimizer = Literal["muon", "adamw", "adam", "sgd"]
Schedule = Literal["linear", "constant", "tenths", "waves"]


@dataclass(frozen=True)
class Recipe:
    """The settings of `fit`. The defaults are the fast recipe that patch models share.

    Attributes:
        optimizer: `"muon"` takes Muon for hidden matrices and AdamW for the rest. The others are
            torch's, with its defaults.
        learning_rate: The peak rate.
        schedule: `"linear"` rises for a tenth of the run and then falls to zero. `"tenths"` falls
            by 10% after each tenth. `"waves"` is a cosine that reaches zero after 7.5% of the run.
        transfer_boost: A factor on the rate for weights from another sensor, which have more to
            unlearn than new ones.
        weight_decay: With `"muon"`, on matrices and kernels only.
        batch_size: Samples per step.
        label_smoothing: The share of each target that is spread over all classes.
        balance: Classes are drawn in proportion to their size to the power 1 - `balance`.
        turn: The share of windows that are flipped and turned at random.
        edge_mix: The share of windows in which everything beyond a random straight edge, which
            never cuts off the centre, comes from another training window.
        epochs: Passes over the samples.
        pace: Without `epochs`, a fit takes `pace` · √samples steps.
        min_steps: The least that this number may be.
        max_steps: The most.
        pretraining: How a model with a pretext task first learns from unlabelled pixels.
    """

    optimizer: Optimizer = "muon"
    learning_rate: float = 4e-3
    schedule: Schedule = "linear"
    transfer_boost: float = 2.0
    weight_decay: float = 0.05
    batch_size: int = 64
    label_smoothing: float = 0.1
    balance: float = 0.4
    turn: float = 1.0
    edge_mix: float = 0.5
    epochs: int | None = None
    pace: float = 20
    min_steps: int = 1
    max_steps: int = 6000
    pretraining: "Recipe | None" = None

    def __post_init__(self) -> None:
        for name, kind in (("optimizer", Optimizer), ("schedule", Schedule)):
            if getattr(self, name) not in get_args(kind):
                raise unknown_name(name, getattr(self, name), get_args(kind))
        check_count("batch_size", self.batch_size)
        if self.epochs is not None:
            check_count("epochs", self.epochs)

    @classmethod
    def plain(cls, optimizer: Optimizer, learning_rate: float, **settings: Any) -> "Recipe":
        """A recipe that has only what is named: no decay, schedule, smoothing or augmentation."""
        off = dict.fromkeys(("weight_decay", "label_smoothing", "balance", "turn", "edge_mix"), 0)
        return cls(optimizer, learning_rate, **{"schedule": "constant", **off, **settings})

    def steps(self, samples: int) -> int:
        """The length of a fit."""
        if self.epochs is None:
            steps = math.ceil(self.pace * math.sqrt(samples))
            return min(max(steps, self.min_steps), self.max_steps)
        return math.ceil(self.epochs * samples / min(self.batch_size, samples))

    def rate(self, step: int, steps: int) -> float:
        """The learning rate at one of so many steps."""
        factors = {
            "linear": min((step + 1) / 0.1, (steps - step) / 0.9, steps) / steps,
            "constant": 1,
            "tenths": 0.9 ** (10 * step // steps),
            "waves": (1 + math.cos(math.pi * step / steps / 0.075)) / 2,
        }
        return self.learning_rate * factors[self.schedule]
