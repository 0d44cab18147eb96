"""Choosing pixels to learn from without their labels."""

import numpy as np
import torch

from hsizoo.data.tiles import cells

_PIXELS_READ = 2**19


def sample_map(shape: tuple[int, ...], count: int, halo: int) -> np.ndarray:
    """A boolean map of about `count` random pixels, in few enough cells to be quick to read."""
    sample, parts = np.zeros(shape, bool), cells(np.broadcast_to(True, shape), halo)
    limit = max(1, _PIXELS_READ // sample[parts[0]].size)
    parts = [parts[number] for number in torch.randperm(len(parts))[:limit]]
    share = count / sum(sample[part].size for part in parts)
    for part in parts:
        sample[part] = torch.rand(part.shape).numpy() < share
    return sample
