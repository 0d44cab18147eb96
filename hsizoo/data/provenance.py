"""Remembering training pixels, and finding them again by a scene's content.

Each training pixel is stored with a 50-bit key that says, for each pixel of the 5 x 5 patch round
it, whether the next one to the right and the next one below are brighter. Keys hold no spectra,
and do not change with the file format, the units or the order of the bands. Pixels of a scene
that have the same keys vote on where the training grid lies, so a crop, or a mosaic that contains
the training scene, is recognised too. So is a processed copy on the same grid, whose keys are only
similar.
"""

import base64
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hsizoo.data.scene import Scene
from hsizoo.data.stream import stream
from hsizoo.data.tiles import Tile, bounding_tile, cells, trimmed

HALO = 3
_OFFSETS_PER_TILE = 16
_KEY_BITS = 50
_SIEVE = 2**20
_PROBES = 64
_SIMILAR = 0.65  # share of equal bits; unrelated textures have about a half


@dataclass(frozen=True, eq=False)
class TrainingPixels:
    """The labelled pixels of one scene that a model was trained on.

    Attributes:
        dataset: The scene's name if it is a public data set, else `None`.
        points: (n, 2) rows and columns.
        keys: (n,) texture keys.
        pretraining: Whether they served `pretrain`, and not `fit`.
    """

    dataset: str | None
    points: np.ndarray
    keys: np.ndarray
    pretraining: bool = False

    @classmethod
    def record(cls, scene: Scene, mask: np.ndarray) -> "TrainingPixels":
        """Remember the pixels of `scene` under a boolean map."""
        points, keys = [], []
        for piece, local, found in scene.around(mask, HALO):
            points.append(found)
            keys.append(_texture_keys(brightness(piece, scene.usable_bands))[*(local - HALO).T])
        return cls(scene.dataset, np.concatenate(points), np.concatenate(keys))

    def resembles(self, scene: Scene) -> bool:
        """Whether `scene` has much the same texture at the very same rows and columns."""
        if (self.points >= scene.shape[:2]).any():
            return False
        step, differing = len(self.keys) // _PROBES + 1, []
        for point, key in zip(self.points[::step], self.keys[::step], strict=True):
            piece = scene.read(bounding_tile(point[None]), HALO)
            differing.append(
                int(_texture_keys(brightness(piece, scene.usable_bands))[0, 0] ^ key).bit_count()
            )
        return bool(np.mean(differing) < (1 - _SIMILAR) * _KEY_BITS)

    def to_json(self) -> dict[str, Any]:
        packed = {"points": pack(self.points.T), "keys": pack(self.keys)}
        return {"dataset": self.dataset, **packed, "pretraining": self.pretraining}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TrainingPixels":
        keys = unpack(stored["keys"])
        points = unpack(stored["points"]).reshape(2, len(keys)).T
        return cls(stored["dataset"], points, keys, stored["pretraining"])


def training_mask(
    records: Sequence[TrainingPixels], scene: Scene, near: np.ndarray | None = None
) -> np.ndarray:
    """A boolean map of the recorded pixels in `scene`; empty if it is another scene.

    With a boolean map `near`, the scene is searched only round its pixels.
    """
    search = PixelSearch(records, scene)
    if records:
        pieces = stream(scene.source, HALO)
        if near is not None:
            pieces = ((cell, scene.read(cell, HALO)) for cell in cells(near))
        for tile, piece in pieces:
            search.add(tile, brightness(piece, scene.usable_bands))
    return search.result()


class PixelSearch:
    """Looks for recorded pixels in the tiles of a scene, as they are read."""

    def __init__(self, records: Sequence[TrainingPixels], scene: Scene) -> None:
        self.ballots, self.scene = [_Ballot(record) for record in records], scene
        self.searched, self.sieve = np.zeros(scene.shape[:2], bool), np.zeros(_SIEVE, bool)
        for record in records:
            self.sieve[record.keys & (_SIEVE - 1)] = True

    def add(self, tile: Tile, image: np.ndarray) -> None:
        """Search a tile, given its `brightness` with a halo of `HALO`."""
        present = self.searched[tile] = trimmed(image, HALO) != 0
        keys = _texture_keys(image)
        likely = present & self.sieve[keys & (_SIEVE - 1)]
        keys, points = keys[likely], np.argwhere(likely) + tile.origin
        for ballot in self.ballots:
            ballot.count(keys, points)

    def result(self) -> np.ndarray:
        """A boolean map of the recorded pixels."""
        found = np.zeros_like(self.searched)
        for ballot in self.ballots:
            points = ballot.result(self.searched)
            if not len(points) and ballot.record.resembles(self.scene):
                points = ballot.record.points
            found[*points.T] = True
        return found


class _Ballot:
    """Votes on the offset from a record's grid to a scene's."""

    def __init__(self, record: TrainingPixels) -> None:
        self.record, self.points = record, record.points
        self.keys, first = np.unique(record.keys, return_index=True)
        self.landmarks = record.points[first]
        self.votes: Counter[tuple[int, int]] = Counter()

    def count(self, keys: np.ndarray, points: np.ndarray) -> None:
        index = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        hit = self.keys[index] == keys
        shifts = points[hit] - self.landmarks[index[hit]]
        offsets, votes = np.unique(shifts, axis=0, return_counts=True)
        for best in np.lexsort((np.abs(offsets).sum(axis=1), -votes))[:_OFFSETS_PER_TILE]:
            self.votes[tuple(offsets[best])] += int(votes[best])

    def result(self, searched: np.ndarray) -> np.ndarray:
        """The record's pixels under the winning offset, if more than chance supports it."""
        if not self.votes:
            return self.points[:0]
        offset = max(self.votes, key=lambda shift: (self.votes[shift], -np.abs(shift).sum()))
        possible = int(searched[*_inside(self.landmarks + offset, searched.shape, HALO).T].sum())
        if self.votes[offset] < max(min(3, possible), 0.02 * possible, 1):
            return self.points[:0]
        return _inside(self.points + offset, searched.shape, 0)


def _inside(points: np.ndarray, shape: tuple[int, ...], margin: int) -> np.ndarray:
    return points[((points >= margin) & (points < np.subtract(shape, margin))).all(axis=1)]


def brightness(piece: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """The sum over the mask `bands`, and 0 where there is no data."""
    piece = piece if bands.all() else piece.compress(bands, axis=-1)
    return np.nan_to_num(piece.sum(axis=-1))


def _texture_keys(image: np.ndarray) -> np.ndarray:
    """One key for each pixel of a brightness image, less its halo."""
    height, width = trimmed(image, HALO).shape
    here = image[1:-1, 1:-1]
    codes = (here < image[1:-1, 2:]) + 2 * (here < image[2:, 1:-1]).astype(np.int64)
    rows = np.bitwise_or.reduce([codes[:, i : i + width] << 2 * i for i in range(5)])
    return np.bitwise_or.reduce([rows[i : i + height] << 10 * i for i in range(5)])


def pack(numbers: np.ndarray) -> str:
    """Integers as short text: little-endian int64, then zlib, then base64."""
    return base64.b64encode(zlib.compress(numbers.astype("<i8").tobytes())).decode()


def unpack(text: str) -> np.ndarray:
    """The inverse of `pack`, as a flat array."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").astype(np.int64)
