"""Dividing a scene's labels into training and test pixels."""

from numbers import Integral, Real
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from hsizoo.data.labels import LabelMap
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError, check_count, unknown_name

Method = Literal["blocks", "random"]


class Split(NamedTuple):
    """Two disjoint boolean maps of labelled pixels.

    Attributes:
        train: The pixels to fit on.
        test: The pixels to score on.
    """

    train: np.ndarray
    test: np.ndarray


def split_labels(
    scene: Scene,
    train_size: float,
    *,
    method: Method = "blocks",
    seed: int = 0,
    block_size: int = 16,
    buffer: int = 6,
) -> Split:
    """Split a scene's labels, class by class. Every class gets at least one training pixel.

    Args:
        scene: A scene with labels.
        train_size: A fraction of each class, or an integer count per class. A class with no more
            pixels than that count gives half of them.
        method: `"blocks"` trains on compact blocks and tests away from them, as a real map is
            used. `"random"` is the protocol of most papers, and is optimistic: test pixels lie
            beside training pixels.
        seed: The same seed gives the same split.
        block_size: The side of a block, in pixels.
        buffer: Labels within this many rows and columns of a training block are not tested. With
            6, no 7 x 7 test window shares a pixel with a training window.

    Example:
        ```python
        split = split_labels(load_dataset("indian_pines"), 0.1, method="random")
        split.train.sum()  # 1025
        ```
    """
    if method not in ("blocks", "random"):
        raise unknown_name("split method", method, ("blocks", "random"))
    check_count("block_size", block_size)
    check_count("buffer", buffer, minimum=0)
    check_count("seed", seed, minimum=0)
    truth, rng = scene.truth, np.random.default_rng(seed)
    if not truth.labelled.any():
        raise HSIZooError("The scene has no labelled pixel to split.")
    if method == "random":
        train = _draw_pixels(truth, train_size, rng)
        return Split(train, truth.labelled & ~train)
    train, used = _draw_blocks(truth, train_size, rng, block_size)
    near = ndimage.maximum_filter(train, size=2 * buffer + 1)
    return Split(train, truth.labelled & ~near & ~used)


def _quota(train_size: float, available: int) -> int:
    """How many of a class's pixels to train on."""
    if isinstance(train_size, Integral) and train_size >= 1:
        return int(train_size) if train_size < available else max(1, available // 2)
    if isinstance(train_size, Real) and 0 < train_size < 1:
        return max(1, min(round(train_size * available), available - 1))
    raise HSIZooError(
        "train_size must be a fraction between 0 and 1 or an integer count per class, "
        f"not {train_size!r}."
    )


def _members(truth: LabelMap) -> list[np.ndarray]:
    """Each class's pixels, as flat indices."""
    pixels = np.flatnonzero(truth.labelled)
    ids = truth.values.flat[pixels]
    return [pixels[ids == id_] for id_ in truth.classes.ids]


def _draw_pixels(truth: LabelMap, train_size: float, rng: np.random.Generator) -> np.ndarray:
    train = np.zeros(truth.shape, bool)
    for pixels in _members(truth):
        train.flat[rng.permutation(pixels)[: _quota(train_size, len(pixels))]] = True
    return train


def _draw_blocks(
    truth: LabelMap, train_size: float, rng: np.random.Generator, block_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The training pixels, and all labels of the blocks that they came from.

    All classes take blocks in the same random order, so that they share their buffers. A class
    fills its quota from the top of its last block, and leaves one block for testing if it can.
    """
    train, used = np.zeros((2, *truth.shape), bool)
    rank = rng.permutation(np.prod([-(-side // block_size) for side in truth.shape]))
    rank = rank.reshape(-(-truth.shape[0] // block_size), -1)
    for pixels in _members(truth):
        rows, cols = np.unravel_index(pixels, truth.shape)
        block = rank[rows // block_size, cols // block_size]
        order = np.argsort(block, kind="stable")
        pixels, block = pixels[order], block[order]
        spare = int(np.searchsorted(block, block[-1])) or len(pixels)
        count = min(_quota(train_size, len(pixels)), spare)
        train.flat[pixels[:count]] = True
        used.flat[pixels[block <= block[count - 1]]] = True
    return train, used
