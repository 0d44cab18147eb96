"""The views of the pixels that a fit needs: those with labels, and a sample of all the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsizoo.console import progress
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.splits import regions
from hsizoo.models import ScaleMix
from hsizoo.training.sample import sample_map

_MAX_LABELS = 500_000
_SAMPLE = 12_000
_BESIDE_LABELS, _BESIDE_REACH = 4000, 8


class Pixels(NamedTuple):
    """Views on the CPU.

    Attributes:
        labelled: (n, features).
        targets: (n,) logit numbers.
        regions: (n,) numbers of the polygons, or other connected regions, that the labels lie in.
        sample: (m, features) of pixels whose labels, if any, are not used.
    """

    labelled: Tensor
    targets: Tensor
    regions: Tensor
    sample: Tensor


@torch.no_grad()
def gather(model: ScaleMix, scenes: Sequence[Scene], masks: Sequence[np.ndarray]) -> Pixels:
    """Read the surroundings of the labels under `masks`, and of a sample of other pixels."""
    parts, usable = [], model.preprocess.usable.cpu().numpy()
    for scene, mask, numbers in zip(scenes, masks, _regions(scenes, masks), strict=True):
        points = np.argwhere(mask)
        targets = np.searchsorted(model.class_ids, scene.truth.values[mask])
        kept = thinned(torch.from_numpy(targets), _MAX_LABELS // len(scenes)).numpy()
        flat = points[kept] @ [mask.shape[1], 1]
        role = _unlabelled(mask, points, model.halo, len(scenes)).astype(np.uint8)
        role.flat[flat] = 2
        labelled, sample = torch.empty(len(kept), model.num_features), []
        with progress("Reading", int(np.count_nonzero(role))) as advance:
            for piece, local, found in scene.around(role > 0, model.halo):
                valid = valid_pixels(piece, usable)
                tile = model.preprocess(torch.from_numpy(piece).to(model.prior.device))
                views, roles = model.forward_tile(tile, valid, local).cpu(), role[*found.T]
                rows = np.searchsorted(flat, found[roles == 2] @ [mask.shape[1], 1])
                labelled[rows] = views[roles == 2]
                sample.append(views[(roles == 1) & valid[*local.T]])
                advance(len(found))
        indices = (torch.from_numpy(values[kept]) for values in (targets, numbers))
        parts.append((labelled, *indices, torch.cat(sample)))
    return Pixels(*map(torch.cat, zip(*parts, strict=True)))


def _regions(scenes: Sequence[Scene], masks: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each scene's region numbers. A polygon that several flights cover is one region."""
    found: list[np.ndarray] = []
    for scene, mask in zip(scenes, masks, strict=True):
        points, ids = np.argwhere(mask), scene.truth.values[mask]
        numbers = regions(points, ids) + max((int(old.max()) + 1 for old in found), default=0)
        for earlier, earlier_mask, old in zip(scenes, masks, found, strict=False):
            if scene.grid is None or earlier.grid is None:
                continue
            from hsizoo.io.geo import pixels_under

            inside, there = pixels_under(points, scene.grid, earlier.grid, earlier.shape)
            at = there.T
            same = earlier_mask[*at] & (earlier.truth.values[*at] == ids[inside])
            rows = np.ravel_multi_index(tuple(at[:, same]), earlier_mask.shape)
            twins = old[np.searchsorted(np.flatnonzero(earlier_mask), rows)]
            pairs, votes = np.unique([numbers[inside[same]], twins], axis=1, return_counts=True)
            renamed = np.arange(numbers.max() + 1)
            for own, twin in pairs.T[votes.argsort()]:  # the largest overlap comes last
                renamed[own] = twin
            numbers = renamed[numbers]
        found.append(numbers)
    return found


def thinned(targets: Tensor, limit: int) -> Tensor:
    """The sorted indices of about `limit` random labels at most. Rare classes keep their own."""
    counts = targets.bincount()
    quota = (counts * limit / len(targets)).clamp_min(limit / len(counts) / 4).ceil()
    order = torch.randperm(len(targets))
    order = order[targets[order].argsort(stable=True)]
    rank = torch.arange(len(targets)) - (counts.cumsum(0) - counts)[targets[order]]
    return order[rank < quota[targets[order]]].sort().values


def _unlabelled(mask: np.ndarray, points: np.ndarray, halo: int, scenes: int) -> np.ndarray:
    """Random pixels of a few parts of the scene, and others that lie close to labels."""
    sample = sample_map(mask.shape, _SAMPLE // scenes, halo)
    count = _BESIDE_LABELS // scenes
    shifts = torch.randint(-_BESIDE_REACH, _BESIDE_REACH + 1, (count, 2)).numpy()
    beside = points[torch.randint(len(points), (count,)).numpy()] + shifts
    sample[*beside.clip(0, np.subtract(mask.shape, 1)).T] = True
    return sample
