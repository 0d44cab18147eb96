"""From a scene's own units to a network's input. Fitted once, and saved with the weights."""

from typing import Literal

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from hsizoo.data.bands import units_ratio
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.statistics import BandStatistics
from hsizoo.devices import full_precision


class Standardisation(nn.Module):
    """Gives each usable band zero mean and unit variance, and sets the others to zero.

    Maps (..., bands) to the same. It changes nothing until it is fitted.
    """

    usable: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, in_chans: int) -> None:
        super().__init__()
        self.register_buffer("usable", torch.ones(in_chans, dtype=torch.bool))
        self.register_buffer("mean", torch.zeros(in_chans))
        self.register_buffer("std", torch.ones(in_chans))

    def fit(self, statistics: BandStatistics) -> None:
        self.usable.copy_(torch.from_numpy(statistics.usable))
        self.mean.zero_()[self.usable] = self.mean.new_tensor(statistics.mean)
        self.std.fill_(1)[self.usable] = self.std.new_tensor(statistics.std)

    def statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mask of usable bands, and each band's mean and deviation in the training data."""
        mean, std = (part.cpu().double().numpy() for part in (self.mean, self.std))
        return self.usable.cpu().numpy(), mean, std

    def suits(self, other: BandStatistics) -> bool:
        """Whether other data of the same bands has all that are needed, in the same units."""
        usable, mean, std = self.statistics()
        expected = np.hypot(mean, std)[other.usable]
        ratio = units_ratio(np.hypot(other.mean, other.std), expected)
        return bool(other.usable[usable].all()) and ratio is None

    def valid(self, spectra: Tensor) -> Tensor:
        """For (..., bands): the pixels that have every usable band, and not only zeros."""
        return torch.where(self.usable, spectra, 0).abs().sum(dim=-1) > 0  # false for NaN too

    def forward(self, spectra: Tensor) -> Tensor:
        return (spectra - self.mean).div_(self.std).masked_fill_(~self.usable, 0)


class Whitening(Standardisation):
    """Standardises, then decorrelates the bands and fades out what is only noise.

    Each minimum-noise-fraction component is scaled by its signal-to-noise ratio. A last rotation
    makes the matrix symmetric, so that output channel b still belongs to band b.

    Maps (..., bands) to the same, with unit variance on average.
    """

    matrix: Tensor

    def __init__(self, in_chans: int) -> None:
        super().__init__(in_chans)
        self.register_buffer("matrix", torch.eye(in_chans))

    def fit(self, statistics: BandStatistics) -> None:
        super().fit(statistics)
        matrix = scipy.linalg.polar(statistics.noise_components(), side="left")[1]
        variance = np.trace(matrix @ statistics.correlation @ matrix) / len(matrix)
        full = np.zeros(self.matrix.shape)
        full[np.ix_(statistics.usable, statistics.usable)] = matrix / np.sqrt(variance or 1)
        self.matrix.copy_(torch.from_numpy(full))

    def forward(self, spectra: Tensor) -> Tensor:
        standard = super().forward(spectra)
        with full_precision(spectra.device):
            return standard @ self.matrix


class MinMax(Standardisation):
    """Scales the sample's range to [0, 1]. Maps (..., bands) to the same.

    Args:
        in_chans: The number of bands.
        over: `"bands"` takes each band's own range, and `"cube"` one range for all. `"centred"`
            does the latter, and then subtracts each band's mean.
    """

    gain: Tensor
    offset: Tensor

    def __init__(self, in_chans: int, over: Literal["bands", "cube", "centred"]) -> None:
        super().__init__(in_chans)
        self.over = over
        self.register_buffer("gain", torch.ones(in_chans))
        self.register_buffer("offset", torch.zeros(in_chans))

    def fit(self, statistics: BandStatistics) -> None:
        super().fit(statistics)
        usable = statistics.usable
        spectra = np.concatenate([p[valid_pixels(p, usable)] for p in statistics.patches])[
            :, usable
        ]
        axis = 0 if self.over == "bands" else None
        low, span = spectra.min(axis), np.ptp(spectra, axis)
        span = np.where(span > 0, span, 1)
        self.gain.zero_()[self.usable] = self.gain.new_tensor(statistics.std / span)
        self.offset.zero_()
        if self.over != "centred":
            self.offset[self.usable] = self.offset.new_tensor((statistics.mean - low) / span)

    def forward(self, spectra: Tensor) -> Tensor:
        return torch.addcmul(self.offset, super().forward(spectra), self.gain)


class PrincipalComponents(Standardisation):
    """Whitened PCA of the raw values. Maps (..., bands) to (..., `components`).

    Args:
        in_chans: The number of bands.
        components: How many to keep. Those that the bands cannot give are zero.
        keep_bands: Append the standardised bands.
    """

    matrix: Tensor

    def __init__(self, in_chans: int, components: int, keep_bands: bool = False) -> None:
        super().__init__(in_chans)
        self.keep_bands = keep_bands
        self.register_buffer("matrix", torch.eye(in_chans, components))

    def fit(self, statistics: BandStatistics) -> None:
        super().fit(statistics)
        std, count = statistics.std, self.matrix.shape[1]
        variance, basis = np.linalg.eigh(statistics.correlation * np.outer(std, std))
        basis = basis / np.sqrt(variance.clip(1e-10 * variance.max()) + 1e-30)
        basis = (std[:, None] * basis)[:, ::-1][:, :count].copy()
        self.matrix.zero_()[self.usable, : basis.shape[1]] = self.matrix.new_tensor(basis)

    def forward(self, spectra: Tensor) -> Tensor:
        standard = super().forward(spectra)
        with full_precision(spectra.device):
            components = standard @ self.matrix
        return torch.cat([components, standard], dim=-1) if self.keep_bands else components
