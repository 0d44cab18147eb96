"""Models that classify a pixel from the square window round it."""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from hsizoo.data.tiles import window_index
from hsizoo.errors import HSIZooError
from hsizoo.models.base import HSIModel
from hsizoo.models.preprocessing import Standardisation

# Window pixels per batch: few enough for a CPU's cache, or enough to keep a GPU busy.
_CPU_BATCH_PIXELS = 6400
_GPU_BATCH_PIXELS = 200_000


class PatchModel(HSIModel):
    """A module from (N, bands, w, w) windows, in the scene's own units, to (N, classes) logits.

    A subclass implements `forward_windows`. `fit` and `predict` then run the preprocessing once
    per pixel, instead of once for each window that holds the pixel.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: w. The pixel to classify is at row and column `w // 2`.
        preprocess: By default, each band is standardised.
    """

    def __init__(
        self,
        in_chans: int,
        num_classes: int,
        patch_size: int,
        preprocess: Standardisation | None = None,
    ) -> None:
        super().__init__(in_chans, num_classes, patch_size // 2, preprocess)
        self.patch_size = patch_size

    def forward_windows(self, x: Tensor) -> Tensor:
        """From preprocessed (N, bands, w, w) windows to (N, `num_features`)."""
        raise NotImplementedError

    def forward_features(self, x: Tensor) -> Tensor:
        side = self.patch_size
        if x.shape[1:] != (self.in_chans, side, side):
            raise HSIZooError(
                f"{self.name} takes windows of shape (N, {self.in_chans} bands, {side}, {side}), "
                f"not {tuple(x.shape)}. To adapt it to another sensor, use `fit`."
            )
        spectra = self.preprocess(rearrange(x, "n b h w -> n h w b"))
        return self.forward_windows(rearrange(spectra, "n h w b -> n b h w"))

    def forward_indexed(self, pixels: Tensor, index: Tensor) -> Tensor:
        """The features of windows given as (N, w²) row numbers into preprocessed (P, bands)."""
        spectra = pixels.index_select(0, index.flatten())
        side = self.patch_size
        windows = rearrange(spectra, "(n h w) b -> n b h w", h=side, w=side)
        return self.forward_windows(windows)

    def forward_tile(self, tile: Tensor, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        pixels = tile.flatten(0, 1).contiguous()
        index = torch.from_numpy(window_index(valid, centres, self.patch_size)).to(tile.device)
        budget = _CPU_BATCH_PIXELS if tile.is_cpu else _GPU_BATCH_PIXELS
        batches = index.split(max(1, budget // self.patch_size**2))
        return torch.cat([self.forward_indexed(pixels, batch) for batch in batches])
