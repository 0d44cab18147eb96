"""ScaleMix's preprocessing: from any set of bands to a fixed number of channels."""

import numpy as np
import torch
from torch import Tensor

from hsizoo.data.statistics import BandStatistics
from hsizoo.devices import full_precision
from hsizoo.models.preprocessing import Standardisation

_DARK = 0.03  # of the usual length; keeps a nearly black pixel's noise from being blown up


class Projection(Standardisation):
    """Maps (..., bands) to (..., 4 · `width`): four sets of components, each of unit variance.

    | Channels | Components | Of |
    |---|---|---|
    | First `width` | principal | the spectrum |
    | Next | principal | its shape: the spectrum scaled to unit length |
    | Next | minimum noise fraction | the spectrum |
    | Last | minimum noise fraction | its shape |

    With fewer bands than `width`, the remaining channels are zero.
    """

    matrix: Tensor
    offset: Tensor
    dark: Tensor

    def __init__(self, in_chans: int, width: int) -> None:
        super().__init__(in_chans)
        self.width = width
        self.register_buffer("matrix", torch.randn(in_chans, 4 * width) / (in_chans * width) ** 0.5)
        self.register_buffer("offset", torch.zeros(4 * width))
        self.register_buffer("dark", torch.ones(()))

    def fit(self, statistics: BandStatistics) -> None:
        super().fit(statistics)
        usable = statistics.usable
        dark = _DARK * float(np.linalg.norm(np.hypot(statistics.mean, statistics.std)))
        shapes = [
            patch / (np.linalg.norm(patch.compress(usable, axis=-1), axis=-1, keepdims=True) + dark)
            for patch in statistics.patches
        ]
        matrix, offset = np.zeros((len(usable), 2, 2, self.width)), np.zeros((2, 2, self.width))
        for source, found in enumerate([statistics, BandStatistics.of_patches(shapes, usable)]):
            # Brightness dominates a spectrum's variance, so its weaker components are lifted.
            bases = (_principal(found, 1.0 if source else 0.7), found.noise_components())
            for kind, basis in enumerate(bases):
                basis = basis[:, : self.width]
                basis = basis / np.sqrt(np.trace(basis.T @ found.correlation @ basis) or 1)
                basis = basis / found.std[:, None]
                matrix[usable, kind, source, : basis.shape[1]] = basis
                offset[kind, source, : basis.shape[1]] = -found.mean @ basis
        self.matrix.copy_(torch.from_numpy(matrix).flatten(1))
        self.offset.copy_(torch.from_numpy(offset).flatten())
        self.dark.fill_(dark)

    def forward(self, spectra: Tensor) -> Tensor:
        """The result has its channels first in memory, which suits the context."""
        flat = spectra.nan_to_num().mul_(self.usable).reshape(-1, spectra.shape[-1])
        length = torch.linalg.vector_norm(flat, dim=-1) + self.dark
        with full_precision(spectra.device):
            projected = self.matrix.T @ flat.T
        # Dividing by the length commutes with the projection, which leaves far less to divide.
        factors = torch.stack([torch.ones_like(length), 1 / length])[:, None]
        channels = (projected.view(2, 2, self.width, -1) * factors).flatten(0, 2)
        return channels.add_(self.offset[:, None]).T.unflatten(0, spectra.shape[:-1])


def _principal(statistics: BandStatistics, power: float) -> np.ndarray:
    """Components by falling variance, with their deviations raised to `power`."""
    variance, basis = np.linalg.eigh(statistics.correlation)
    return (basis * variance.clip(1e-6) ** ((power - 1) / 2))[:, ::-1]
