"""How a model is trained. Each architecture carries its own default."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The settings of `fit`, which trains hidden matrices with Muon and the rest with AdamW.

    Attributes:
        learning_rate: The peak rate, reached after a tenth of the run.
        transfer_boost: A factor on that rate for weights from another sensor, which have more to
            unlearn than new ones.
        weight_decay: On matrices and kernels only.
        batch_size: Windows per step.
        label_smoothing: The share of each target that is spread over all classes.
        balance: Classes are drawn in proportion to their size to the power 1 - `balance`.
        edge_mix: The share of windows in which everything beyond a random straight edge, which
            never cuts off the centre, comes from another training window.
        pace: Without `epochs`, a fit takes `pace` · √labels steps.
        min_steps: The least that this number may be.
        max_steps: The most.
    """

    learning_rate: float = 4e-3
    transfer_boost: float = 2.0
    weight_decay: float = 0.05
    batch_size: int = 64
    label_smoothing: float = 0.1
    balance: float = 0.4
    edge_mix: float = 0.5
    pace: float = 20
    min_steps: int = 1
    max_steps: int = 6000

    def steps(self, labels: int, epochs: int | None = None) -> int:
        """The length of a fit on `labels` pixels."""
        if epochs is None:
            steps = math.ceil(self.pace * math.sqrt(labels))
            return min(max(steps, self.min_steps), self.max_steps)
        return math.ceil(epochs * labels / min(self.batch_size, labels))

    def rate(self, step: int, steps: int) -> float:
        """The learning rate, which rises linearly to its peak and then falls linearly to zero."""
        return self.learning_rate * min((step + 1) / 0.1, (steps - step) / 0.9, steps) / steps
