"""A model made ready for one scene."""

import copy

import numpy as np
import torch
from torch import Tensor

from hsizoo.console import progress
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import cover, trimmed
from hsizoo.devices import pick_device
from hsizoo.inference.inputs import match_scene
from hsizoo.inference.outputs import Output
from hsizoo.models import HSIModel

_CPU_SIDE, _GPU_SIDE = 288, 1024  # of the parts that go through the model at a time
_CPU_CHUNK, _GPU_CHUNK = 2048, 2**16  # pixels that go through the head at a time


class SceneClassifier:
    """Classifies any part of a scene. The result does not depend on how the parts are cut."""

    def __init__(
        self,
        model: HSIModel,
        scene: Scene,
        device: str | torch.device = "auto",
        *,
        output: Output | None = None,
        check_units: bool = True,
    ) -> None:
        self.scene, self.device = scene, pick_device(device)
        self.output = output or Output(model)
        self.bands = match_scene(model, scene, check_units)
        self.model = copy.deepcopy(model).to(self.device, torch.float32).eval()
        self._side = _CPU_SIDE if self.device.type == "cpu" else _GPU_SIDE

    def pixels(self, mask: np.ndarray) -> np.ndarray:
        """A result of the scene's size that is blank outside a boolean map."""
        halo, result = self.model.halo, self.output.blank(mask.shape)
        with progress("Testing", int(mask.sum())) as advance:
            for piece, local, points in self.scene.around(mask, halo):
                wanted = np.zeros(np.subtract(piece.shape[:2], 2 * halo), bool)
                wanted[*(local - halo).T] = True
                result[*points.T] = self.piece(self.prepared(piece), wanted)[wanted]
                advance(len(points))
        return result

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
        result = self.output.blank(wanted.shape)
        height = min(wanted.shape[0], self._side)
        for part in cover(wanted.shape, height, self._side**2 // height):
            if wanted[part].any():
                grown, centres = part.in_padded(halo), np.argwhere(wanted[part])
                values = self._values(piece[grown][..., 1:], valid[grown], centres + halo)
                result[part][wanted[part]] = values.cpu().numpy()
        return result

    @torch.inference_mode()
    def _values(self, values: np.ndarray, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        tile = torch.from_numpy(values)
        if self.device.type != "cpu":
            tile = self.model.preprocess(tile.to(self.device))
        features = self.model.forward_tile(tile, valid, centres)
        chunks = features.split(_CPU_CHUNK if tile.is_cpu else _GPU_CHUNK)
        return torch.cat([self.output.values(self.model, chunk) for chunk in chunks])
