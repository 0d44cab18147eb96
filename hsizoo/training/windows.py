"""The training windows of a patch model, drawn and augmented on the device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.models.patch import PatchModel
from hsizoo.models.recipe import Recipe
from hsizoo.models.windows import cut_windows, window_index


class TrainingWindows:
    """Each pixel that some window needs, preprocessed once, and the windows as row numbers.

    Augmenting a window then only rearranges its row numbers.

    Attributes:
        pixels: (P, bands) preprocessed spectra.
        index: Each window's rows of `pixels`.
        centres: For each scene, the (n, 2) pixels that its windows lie round.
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
        usable, side = model.preprocess.usable.numpy(), 2 * model.halo + 1
        pixels, index, self.centres, count = [], [], [], 0
        for scene, mask in zip(scenes, masks, strict=True):
            found = [np.empty((0, 2), int)]
            for piece, centres, points in scene.around(mask, model.halo):
                valid = valid_pixels(piece, usable)
                present = torch.from_numpy(valid | bool(model.shared_reach))
                windows = window_index(present, torch.from_numpy(centres), side).numpy()
                needed = np.bincount(windows.ravel(), minlength=valid.size) > 0
                values = model.preprocess(torch.from_numpy(piece[needed.reshape(valid.shape)]))
                values[torch.from_numpy(~valid.ravel()[needed])] = 0
                pixels.append(values.to(device, dtype))
                index.append((needed.cumsum() - 1 + count).astype(np.int32)[windows])
                found.append(points)
                count += len(values)
            self.centres.append(np.concatenate(found))
        self.pixels = torch.cat(pixels)
        self.index = torch.from_numpy(np.concatenate(index)).to(device)

        # An even window is cut from the next odd one after turning, which keeps its centre.
        cells, size = torch.arange(side**2, device=device).view(side, side), model.patch_size
        turned = [c.rot90(k)[:size, :size].flatten() for c in (cells, cells.T) for k in range(4)]
        self._symmetries, self._reach = torch.stack(turned), model.halo
        self._offsets = torch.stack([turned[0] // side, turned[0] % side]).float() - model.halo

    def augmented(self, batch: Tensor, recipe: Recipe) -> Tensor:
        """The (N, channels, w, w) windows `batch`, some turned and flipped, some cut by an edge.

        Beyond the edge lies another window of the batch, as a neighbouring field would. This
        teaches the model that the class is the centre's, not the window's majority.
        """
        count, device = len(batch), batch.device
        symmetry = torch.randint(len(self._symmetries), (count,), device=device)
        if recipe.turn < 1:
            symmetry *= torch.rand(count, device=device) < recipe.turn
        index = self.index[batch].gather(1, self._symmetries[symmetry])
        angle, distance, chance = torch.rand(3, count, 1, device=device)
        normal = torch.cat([(angle * math.tau).sin(), (angle * math.tau).cos()], dim=1)
        beyond = normal @ self._offsets > 0.5 + distance * max(self._reach - 0.5, 0)
        index = torch.where(beyond & (chance < recipe.edge_mix), index.roll(1, dims=0), index)
        return cut_windows(self.pixels, index)
