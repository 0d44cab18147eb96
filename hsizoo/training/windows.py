"""The training windows of a patch model, drawn and augmented on the device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import window_index
from hsizoo.models.patch import PatchModel


class TrainingWindows:
    """Each pixel that some window needs, preprocessed once, and the windows as row numbers.

    Augmenting a window then only rearranges its row numbers.

    Attributes:
        pixels: (P, bands) preprocessed spectra.
        index: (N, w²) rows of `pixels`.
        targets: (N,) logit numbers.
    """

    @torch.no_grad()
    def __init__(
        self,
        model: PatchModel,
        scenes: Sequence[Scene],
        masks: Sequence[np.ndarray],
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        usable, side = model.preprocess.usable.numpy(), model.patch_size
        pixels, index, targets, count = [], [], [], 0
        for scene, mask in zip(scenes, masks, strict=True):
            for piece, centres, points in scene.around(mask, model.halo):
                windows = window_index(valid_pixels(piece, usable), centres, side)
                needed = np.bincount(windows.ravel()) > 0
                spectra = piece.reshape(-1, model.in_chans)[: len(needed)][needed]
                pixels.append(model.preprocess(torch.from_numpy(spectra)).to(device, dtype))
                index.append((needed.cumsum() - 1 + count).astype(np.int32)[windows])
                targets.append(np.searchsorted(model.class_ids, scene.truth.values[*points.T]))
                count += len(spectra)
        self.pixels = torch.cat(pixels)
        self.index = torch.from_numpy(np.concatenate(index)).to(device)
        self.targets = torch.from_numpy(np.concatenate(targets)).to(device)

        cells = torch.arange(side**2, device=device).view(side, side)
        # A turn would move an even window's centre, so those are only transposed.
        turns = range(4 if side % 2 else 1)
        self._symmetries = torch.stack(
            [c.rot90(k).flatten() for c in (cells, cells.T) for k in turns]
        )
        self._offsets = torch.stack([cells // side, cells % side]).flatten(1).float() - side // 2
        self._reach = side // 2

    def augmented(self, batch: Tensor, edge_mix: float) -> Tensor:
        """The windows `batch`, turned and flipped, and a share of them cut by an edge.

        Beyond the edge lies another window of the batch, as a neighbouring field would. This
        teaches the model that the class is the centre's, not the window's majority.
        """
        count, device = len(batch), batch.device
        symmetry = torch.randint(len(self._symmetries), (count,), device=device)
        index = self.index[batch].gather(1, self._symmetries[symmetry])
        angle, distance, chance = torch.rand(3, count, 1, device=device)
        normal = torch.cat([(angle * math.tau).sin(), (angle * math.tau).cos()], dim=1)
        beyond = normal @ self._offsets > 0.5 + distance * max(self._reach - 0.5, 0)
        return torch.where(beyond & (chance < edge_mix), index.roll(1, dims=0), index)
