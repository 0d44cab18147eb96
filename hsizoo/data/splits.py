"""Dividing a scene's labels into training and test pixels."""

from numbers import Integral, Real
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy import ndimage

from hsizoo.data.labels import LabelMap
from hsizoo.data.scene import Scene
from hsizoo.errors import HSIZooError, check_count, unknown_name

Method = Literal["blocks", "polygons", "random"]

BUFFER = 6
_DOMINANT = 0.8  # a class with more than this share in one polygon is cut into blocks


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
    buffer: int = BUFFER,
) -> Split:
    """Split a scene's labels, class by class. Every class gets at least one training pixel.

    Args:
        scene: A scene with labels.
        train_size: A fraction of each class, or an integer count per class. A class with no more
            pixels than that count gives half of them.
        method: `"blocks"` trains on compact blocks and tests away from them, as a real map is
            used. `"polygons"` holds out whole connected regions instead, except in a class that
            is mostly one region. `"random"` is the protocol of most papers, and is optimistic:
            test pixels lie beside training pixels.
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
    if method not in get_args(Method):
        raise unknown_name("split method", method, get_args(Method))
    if not isinstance(scene, Scene):
        raise HSIZooError("split_labels takes a Scene, such as Scene(cube, labels).")
    check_count("block_size", block_size)
    check_count("buffer", buffer, minimum=0)
    check_count("seed", seed, minimum=0)
    truth, rng = scene.truth, np.random.default_rng(seed)
    if not truth.labelled.any():
        raise HSIZooError("The scene has no labelled pixel to split.")
    if method == "random":
        train = _draw_pixels(truth, train_size, rng)
        return Split(train, truth.labelled & ~train)
    train, used = _draw_areas(truth, train_size, rng, block_size, method == "polygons")
    return Split(train, truth.labelled & ~near(train, buffer) & ~used)


def near(mask: np.ndarray, distance: int) -> np.ndarray:
    """The pixels within so many rows and columns of a boolean map's."""
    return ndimage.maximum_filter(mask, size=2 * distance + 1)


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


def _draw_areas(
    truth: LabelMap, train_size: float, rng: np.random.Generator, block_size: int, polygons: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The training pixels, and all labels of the blocks or polygons that they came from.

    All classes take blocks in the same random order, so that they share their buffers. A class
    fills its quota from the top of its last area, and leaves one area for testing if it can.
    """
    train, used = np.zeros((2, *truth.shape), bool)
    rank = rng.permutation(np.prod([-(-side // block_size) for side in truth.shape]))
    rank = rank.reshape(-(-truth.shape[0] // block_size), -1)
    for pixels in _members(truth):
        points = np.transpose(np.unravel_index(pixels, truth.shape))
        area, whole = rank[*(points // block_size).T], False
        if polygons:
            region = _connected(points)
            if whole := np.bincount(region).max() <= _DOMINANT * len(pixels):
                area = rng.permutation(region.max() + 1)[region]
        order = np.argsort(area, kind="stable")
        pixels, area = pixels[order], area[order]
        count, ends = _quota(train_size, len(pixels)), np.flatnonzero(np.diff(area)) + 1
        if whole and train_size < 1:
            count = ends[np.abs(ends - count).argmin()]
        elif len(ends):
            count = min(count, ends[-1])
        train.flat[pixels[:count]] = True
        used.flat[pixels[area <= area[count - 1]]] = True
    return train, used


def regions(points: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Number (n, 2) labelled pixels by connected region of one class, class after class.

    A region that is most of its class is cut in two across its length, so that some of every
    class remains when any region is left out.
    """
    numbers, count = np.empty(len(points), int), 0
    for id_ in np.unique(classes):
        own = points[classes == id_]
        region = _connected(own)
        largest = np.flatnonzero(region == np.bincount(region).argmax())
        if len(largest) > _DOMINANT * len(own):
            along = own[largest, np.ptp(own[largest], axis=0).argmax()]
            region[largest[along > along.mean()]] = 0
        numbers[classes == id_] = np.unique(region, return_inverse=True)[1] + count
        count = numbers[classes == id_].max() + 1
    return numbers


def _connected(points: np.ndarray) -> np.ndarray:
    """For (n, 2) pixels, the number of the connected region that each is in."""
    local = points - points.min(axis=0)
    mask = np.zeros(local.max(axis=0) + 1, bool)
    mask[*local.T] = True
    return ndimage.label(mask, np.ones((3, 3)))[0][*local.T]
