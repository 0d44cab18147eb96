"""The architectures and their factory. Importing this package enters them in timm's registry."""

from hsizoo.models.base import HSIModel
from hsizoo.models.baselines.cnn2d import CNN2D
from hsizoo.models.baselines.cnn3d import CNN3D
from hsizoo.models.baselines.dbda import DBDA
from hsizoo.models.baselines.factoformer import FactoFormer
from hsizoo.models.baselines.gscvit import GSCViT
from hsizoo.models.baselines.hybridsn import HybridSN
from hsizoo.models.baselines.morphformer import MorphFormer
from hsizoo.models.baselines.spectralformer import SpectralFormer
from hsizoo.models.baselines.ssftt import SSFTT
from hsizoo.models.baselines.vit import ViT
from hsizoo.models.checkpoint import save_model
from hsizoo.models.dbaie import DBAIE
from hsizoo.models.patch import PatchModel
from hsizoo.models.preprocessing import MinMax, PrincipalComponents, Standardisation, Whitening
from hsizoo.models.recipe import Recipe
from hsizoo.models.registry import create_model, list_models, load_model, register_model
from hsizoo.models.scalemix import ScaleMix

__all__ = [
    "CNN2D",
    "CNN3D",
    "DBAIE",
    "DBDA",
    "SSFTT",
    "FactoFormer",
    "GSCViT",
    "HSIModel",
    "HybridSN",
    "MinMax",
    "MorphFormer",
    "PatchModel",
    "PrincipalComponents",
    "Recipe",
    "ScaleMix",
    "SpectralFormer",
    "Standardisation",
    "ViT",
    "Whitening",
    "create_model",
    "list_models",
    "load_model",
    "register_model",
    "save_model",
]
