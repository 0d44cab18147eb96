"""A model made ready for one scene."""

import copy

import numpy as np
import torch
from torch import Tensor

from hsizoo.console import progress
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import trimmed
from hsizoo.devices import pick_device
from hsizoo.inference.inputs import match_scene, trained_classes
from hsizoo.models import HSIModel


class SceneClassifier:
    """Classifies any part of a scene. The result does not depend on how the parts are cut."""

    def __init__(
        self,
        model: HSIModel,
        scene: Scene,
        device: str | torch.device = "auto",
        *,
        proba: bool = False,
        check_units: bool = True,
    ) -> None:
        self.scene, self.proba, self.device = scene, proba, pick_device(device)
        self.classes = trained_classes(model)
        self.bands = match_scene(model, scene, check_units)
        self.model = copy.deepcopy(model).to(self.device, torch.float32).eval()

    def blank(self, shape: tuple[int, ...]) -> np.ndarray:
        """A result that is all no-data."""
        if self.proba:
            return np.full((*shape[:2], len(self.classes)), np.nan, np.float32)
        return np.full(shape[:2], self.classes.nodata, self.classes.dtype)

    def pixels(self, mask: np.ndarray) -> np.ndarray:
        """A result of the scene's size that is blank outside a boolean map."""
        halo, result = self.model.halo, self.blank(mask.shape)
        with progress("Testing", int(mask.sum())) as advance:
            for piece, local, points in self.scene.around(mask, halo):
                wanted = np.zeros(np.subtract(piece.shape[:2], 2 * halo), bool)
                wanted[*(local - halo).T] = True
                result[*points.T] = self.piece(piece, wanted)[wanted]
                advance(len(points))
        return result

    def piece(self, piece: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        """The result for a piece of the cube less its halo, where `wanted` and there is data."""
        halo, valid = self.model.halo, valid_pixels(piece, self.bands.inputs)
        wanted = wanted & trimmed(valid, halo)
        result = self.blank(wanted.shape)
        if wanted.any():
            logits = self._logits(self.bands(piece), valid, np.argwhere(wanted) + halo)
            if self.proba:
                result[wanted] = logits.softmax(dim=1).cpu().numpy()
            else:
                result[wanted] = np.take(self.classes.ids, logits.argmax(dim=1).cpu().numpy())
        return result

    @torch.inference_mode()
    def _logits(self, spectra: np.ndarray, valid: np.ndarray, centres: np.ndarray) -> Tensor:
        return self.model.forward_tile(torch.from_numpy(spectra).to(self.device), valid, centres)
