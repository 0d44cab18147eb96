"""The architectures and their factory. Importing this package enters them in timm's registry."""

from hsizoo.models.base import HSIModel
from hsizoo.models.checkpoint import save_model
from hsizoo.models.dbaie import DBAIE
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import Standardisation, Whitening
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import create_model, list_models, load_model, register_model
from hsizoo.models.scalemix import ScaleMix

__all__ = [
    "DBAIE",
    "HSIModel",
    "PatchModel",
    "Recipe",
    "ScaleMix",
    "Standardisation",
    "Whitening",
    "create_model",
    "list_models",
    "load_model",
    "register_model",
    "save_model",
]
