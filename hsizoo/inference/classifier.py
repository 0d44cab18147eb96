"""A model made ready for one scene's bands."""

import math

import numpy as np
import torch
from torch import Tensor

from hsizoo.console import progress
from hsizoo.data.bands import BandMatch
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import cover, trimmed
from hsizoo.devices import Device, pick_device, room, without_tf32
from hsizoo.inference.inputs import match_scene
from hsizoo.inference.outputs import Output
from hsizoo.models import HSIModel, PatchModel

# What a CPU takes at a time. A GPU takes `room` times as much.
_PART_PIXELS, _PART_FEATURES, _HEAD_PIXELS = 288**2, 2**24, 2048


class Classifier:
    """Classifies any part of a scene. The result does not depend on how the parts are cut."""

    def __init__(self, model: HSIModel, bands: BandMatch, output: Output, device: Device) -> None:
        self.bands, self.output, self.device = bands, output, pick_device(device)
        if isinstance(model, PatchModel):
            model.check_shared()
        self.model, self.room = model.for_prediction().to(self.device), room(self.device)
        self._part = self.room * min(_PART_PIXELS, _PART_FEATURES // model.num_features + 1)

    @torch.inference_mode()
    def prepared(self, spectra: np.ndarray, spare: int = 0) -> np.ndarray:
        """From measurements to what `piece` takes, pixel by pixel, with `spare` unset channels.

        The first channel is 1 where there is data. The others are the model's input: preprocessed
        already if it runs on the CPU, where that is fastest while the spectra are in the cache.
        """
        values = self.bands(spectra)
        if self.device.type == "cpu":
            values = self.model.preprocess(torch.from_numpy(values)).numpy()
        result = np.empty_like(values, shape=(*values.shape[:2], 1 + values.shape[2] + spare))
        result[..., 0] = valid_pixels(spectra, self.bands.inputs)
        result[..., 1 : 1 + values.shape[2]] = values
        return result

    def piece(self, piece: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        """The result for a `prepared` piece less its halo, where `wanted` and there is data."""
        halo, valid = self.model.halo, piece[..., 0] == 1
        wanted = wanted & trimmed(valid, halo)
        result, pixels = self.output.blank(wanted.shape), self._part
        height = min(wanted.shape[0], math.isqrt(pixels))
        for part in cover(wanted.shape, height, pixels // height):
            if wanted[part].any():
                grown, centres = part.in_padded(halo), np.argwhere(wanted[part])
                values = self.values(piece[grown][..., 1:], valid[grown], centres + halo)
                result[part][wanted[part]] = values.cpu().numpy()
        return result

    @torch.inference_mode()
    def values(self, channels: np.ndarray, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        """The result for some pixels of a tile, on the device. The tile crosses over once."""
        tile, model = torch.from_numpy(channels), self.model
        with without_tf32(self.device):
            if self.device.type != "cpu":
                tile = model.preprocess(tile.to(self.device))
            chunks = model.forward_tile(tile, valid, centres).split(self.room * _HEAD_PIXELS)
            return torch.cat([self.output.values(model, chunk) for chunk in chunks])


def classify_pixels(
    model: HSIModel, scene: Scene, mask: np.ndarray, device: Device = "auto", **kind: bool
) -> np.ndarray:
    """A map of an `Output`'s `kind` that is blank outside a boolean map. Units are not checked."""
    classifier = Classifier(model, match_scene(model, scene, False), Output(model, **kind), device)
    halo, result = model.halo, classifier.output.blank(mask.shape)
    with progress("Testing", int(mask.sum())) as advance:
        for piece, local, points in scene.around(mask, halo):
            wanted = np.zeros(np.subtract(piece.shape[:2], 2 * halo), bool)
            wanted[*(local - halo).T] = True
            result[*points.T] = classifier.piece(classifier.prepared(piece), wanted)[wanted]
            advance(len(points))
    return result
