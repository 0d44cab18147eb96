"""Models that classify a pixel from the square window round it."""

import math

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from hsizoo.data.tiles import cover, trimmed, window_index
from hsizoo.errors import HSIZooError, check_count
from hsizoo.models.base import HSIModel
from hsizoo.models.preprocessing import Standardisation

# What is taken at a time: little enough for a CPU's cache, or enough to keep a GPU busy.
_CPU_PIXELS, _GPU_PIXELS = 6400, 200_000  # of windows
_CPU_SIDE, _GPU_SIDE = 32, 256  # of the images that go through the shared layers


class PatchModel(HSIModel):
    """A module from (N, bands, w, w) windows, in the scene's own units, to (N, classes) logits.

    A subclass implements `forward_windows`. `fit` and `predict` then run the preprocessing once
    per pixel, instead of once for each window that holds the pixel. Leading layers that do not
    depend on where a window is cut can go into `forward_shared`, which `predict` runs once too.

    Args:
        in_chans: The number of bands.
        num_classes: The number of classes.
        patch_size: w. The pixel to classify is at row and column `w // 2`.
        preprocess: By default, each band is standardised.
        shared_reach: The pixels that `forward_shared` takes off each side. If there are any, a
            pixel without data counts as zeros; otherwise the window's centre stands in for it.
    """

    def __init__(
        self,
        in_chans: int,
        num_classes: int,
        patch_size: int,
        preprocess: Standardisation | None = None,
        shared_reach: int = 0,
    ) -> None:
        super().__init__(in_chans, num_classes, patch_size // 2, preprocess)
        check_count("patch_size", patch_size, minimum=2 * shared_reach + 1)
        self.patch_size, self.shared_reach = patch_size, shared_reach

    def forward_shared(self, x: Tensor) -> Tensor:
        """Unpadded layers that suit preprocessed (N, channels, h, w) images of any size."""
        return x

    def forward_windows(self, x: Tensor) -> Tensor:
        """From windows that went through `forward_shared` to (N, `num_features`)."""
        raise NotImplementedError

    def pretext(self) -> nn.Module | None:
        """A module from preprocessed windows to a loss that needs no labels, if there is one."""
        return None

    def forward_features(self, x: Tensor) -> Tensor:
        side = self.patch_size
        if x.shape[1:] != (self.in_chans, side, side):
            raise HSIZooError(
                f"{self.name} takes windows of shape (N, {self.in_chans} bands, {side}, {side}), "
                f"not {tuple(x.shape)}. To adapt it to another sensor, use `fit`."
            )
        spectra = self.preprocess(rearrange(x, "n b h w -> n h w b"))
        return self.forward_windows(self.forward_shared(rearrange(spectra, "n h w b -> n b h w")))

    def forward_tile(self, tile: Tensor, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        reach, side = self.shared_reach, self.patch_size - 2 * self.shared_reach
        tile = torch.where(torch.from_numpy(valid).to(tile.device)[..., None], tile, 0)
        tile_side, budget = (_CPU_SIDE, _CPU_PIXELS) if tile.is_cpu else (_GPU_SIDE, _GPU_PIXELS)
        stand_in = trimmed(valid, reach) | bool(reach)
        index = window_index(stand_in, centres - reach, side)
        needed = np.zeros(stand_in.shape, bool)
        needed.flat[index] = True
        pixels, rows = self._shared(tile, needed, tile_side)
        batches = torch.from_numpy(rows[index]).to(tile.device).split(max(64, budget // side**2))
        return torch.cat([self.forward_windows(cut_windows(pixels, batch)) for batch in batches])

    def _shared(self, tile: Tensor, needed: np.ndarray, side: int) -> tuple[Tensor, np.ndarray]:
        """`forward_shared` of at least the `needed` pixels, and each pixel's row in the result."""
        reach, rows = self.shared_reach, np.zeros(needed.shape, int)
        if reach:
            parts = [part for part in cover(needed.shape, side, side) if needed[part].any()]
            images = [tile[part.in_padded(reach)] for part in parts]
            numbers = np.arange(needed.size).reshape(needed.shape)
            order = np.concatenate([numbers[part].ravel() for part in parts])
        else:
            order = np.flatnonzero(needed)
            images = list(tile.flatten(0, 1)[torch.from_numpy(order), None].split(side**2 // 4))
        rows.flat[order] = np.arange(len(order))
        shared = (self.forward_shared(rearrange(image, "h w c -> 1 c h w")) for image in images)
        return torch.cat([rearrange(part, "1 c h w -> (h w) c") for part in shared]), rows.ravel()


def cut_windows(pixels: Tensor, index: Tensor) -> Tensor:
    """(N, channels, w, w) windows, given as (N, w²) row numbers into (P, channels)."""
    side = math.isqrt(index.shape[1])
    return rearrange(
        pixels.index_select(0, index.flatten()), "(n h w) c -> n c h w", h=side, w=side
    )
