"""Models that classify a pixel from the square window round it."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from hsizoo.data.tiles import cover, trimmed
from hsizoo.devices import is_known_code, room, side_by_side
from hsizoo.errors import HSIZooError, check_count
from hsizoo.models.base import HSIModel
from hsizoo.models.preprocessing import Standardisation
from hsizoo.models.windows import WindowConv, cut_windows, window_index

# What a CPU takes at a time, which its cache holds. A GPU takes `room` times as much.
_WINDOW_PIXELS, _SHARED_PIXELS = 5120, 1024
_MIN_BATCH = 64
_LEAST_WINDOW = 49  # pixels. A smaller one costs no less if its tokens are the bands.
_MAX_PATCH_SIZE = 64


class PatchModel(HSIModel):
    """A module from (N, bands, w, w) windows, in the scene's own units, to (N, classes) logits.

    NaN marks a pixel without data, which a window may hold anywhere but at its centre.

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
        if patch_size > _MAX_PATCH_SIZE:
            raise HSIZooError(f"patch_size must be at most {_MAX_PATCH_SIZE}, not {patch_size}.")
        self.patch_size, self.shared_reach = patch_size, shared_reach

    def forward_shared(self, x: Tensor) -> Tensor | tuple[Tensor, ...]:
        """Unpadded layers, from (N, channels, h, w) of any size to one image or several."""
        return x

    def forward_windows(self, x: Any) -> Tensor:
        """From what `forward_shared` makes of preprocessed windows to (N, `num_features`)."""
        raise NotImplementedError

    def padded_conv(self) -> nn.Conv2d | None:
        """A zero-padded convolution of the last shared image that `predict` can share too, if any.

        It has no bias, stride or groups. `predict` appends its result to the tuple that
        `forward_windows` gets, which must otherwise apply it itself.
        """
        return None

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
        x = rearrange(x, "n b h w -> n h w b")
        spectra, centre = self.preprocess(x), slice(side // 2, side // 2 + 1)
        valid = self.preprocess.valid(x)[..., None]
        spectra = torch.where(valid, spectra, 0)
        if not self.shared_reach:
            spectra = torch.where(valid, spectra, spectra[:, centre, centre])
        return self.forward_windows(self.forward_shared(rearrange(spectra, "n h w b -> n b h w")))

    @torch.no_grad()
    def check_shared(self) -> None:
        """Refuse a user's `forward_shared` that gives a window other values than a whole tile."""
        if type(self).forward_shared.__module__.startswith("hsizoo."):
            return
        model, side = self.for_prediction().cpu(), self.patch_size
        noise = np.random.default_rng(0).normal(size=(side + 4, side + 4, self.in_chans))
        tile = model.preprocess.mean + model.preprocess.std * torch.from_numpy(noise).float()
        alone = model.forward_features(tile[2:-2, 2:-2].permute(2, 0, 1)[None])
        valid, centre = np.ones(tile.shape[:2], bool), np.full((1, 2), self.halo + 2)
        with suppress(RuntimeError, IndexError):  # a wrong reach gives wrong shapes
            shared = model.forward_tile(model.preprocess(tile), valid, centre)
            if (shared - alone).abs().max() <= 1e-3 * alone.abs().max():
                return
        raise HSIZooError(
            f"forward_shared of {type(self).__name__} depends on where a window is cut, so its "
            "maps would be wrong. Move padded and pooling layers to forward_windows, and give the "
            "others' reach as shared_reach."
        )

    def forward_tile(self, tile: Tensor, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        reach, side = self.shared_reach, self.patch_size - 2 * self.shared_reach
        device, share = tile.device, room(tile.device)
        tile = torch.where(torch.from_numpy(valid).to(device)[..., None], tile, 0)
        present = torch.from_numpy(trimmed(valid, reach) | bool(reach)).to(device)
        needed = _covered(present.shape, centres - reach, side // 2)
        tables, rows, several = self._shared(tile, needed, share * _SHARED_PIXELS)
        size = share * _WINDOW_PIXELS // (side**2 if reach else max(side**2, _LEAST_WINDOW))
        cuts: list[Callable[[Tensor], Tensor]] = [partial(cut_windows, table) for table in tables]
        if (conv := self.padded_conv()) is not None:
            cuts.append(WindowConv(conv, tables[-1], side))

        def features(batch: Tensor) -> Tensor:
            index = rows[window_index(present, batch, side)]
            windows = tuple(cut(index) for cut in cuts)
            return self.forward_windows(windows if several else windows[0])

        batches = torch.from_numpy(centres - reach).to(device).split(max(size, _MIN_BATCH))
        return torch.cat(self._each(features, batches))

    def _each(self, function: Callable[[Tensor], Any], items: Sequence[Tensor]) -> list[Any]:
        if items[0].is_cpu and torch.is_inference_mode_enabled() and is_known_code(self):
            return side_by_side(function, items)
        return list(map(function, items))

    def _shared(
        self, tile: Tensor, needed: np.ndarray, count: int
    ) -> tuple[list[Tensor], Tensor, bool]:
        """Run `forward_shared` on at least the `needed` pixels, about `count` at a time.

        Returns each of its images as (P, channels), each pixel's row there, and whether they came
        as a tuple.
        """
        reach, rows = self.shared_reach, np.zeros(needed.size, int)
        if reach:
            height = min(math.isqrt(count), needed.shape[0])
            parts = [p for p in cover(needed.shape, height, count // height) if needed[p].any()]
            images = [tile[part.in_padded(reach)] for part in parts]
            numbers = np.arange(needed.size).reshape(needed.shape)
            order = np.concatenate([numbers[part].ravel() for part in parts])
        else:
            order = np.flatnonzero(needed)
            spectra = tile.flatten(0, 1)[torch.from_numpy(order).to(tile.device), None]
            images = list(spectra.split(count // 4))
        rows[order] = np.arange(len(order))
        results = self._each(self.forward_shared, [x.permute(2, 0, 1)[None] for x in images])
        several = isinstance(results[0], tuple)
        tables = [
            torch.cat([rearrange(part, "1 c h w -> (h w) c") for part in column])
            for column in (zip(*results, strict=True) if several else [results])
        ]
        return tables, torch.from_numpy(rows).to(tile.device), several


def _covered(shape: tuple[int, ...], centres: np.ndarray, reach: int) -> np.ndarray:
    """A boolean map of the pixels within `reach` of the (n, 2) `centres`."""
    image = torch.zeros(1, *shape)
    image[0, *torch.from_numpy(centres).T] = 1
    for rows, cols in ((reach, 0), (0, reach)):
        image = max_pool2d(image, (2 * rows + 1, 2 * cols + 1), 1, (rows, cols))
    return image[0].bool().numpy()
