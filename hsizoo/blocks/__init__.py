"""Reusable network blocks. Importing this package registers them for the models' slots."""

from hsizoo.blocks.caf import CAFEncoder, CrossLayerFusion
from hsizoo.blocks.context import EdgeContext
from hsizoo.blocks.dbam import DBAM, ChannelGate, ChannelSimilarity, PositionAttention
from hsizoo.blocks.morphology import Morphology
from hsizoo.blocks.registry import create_block, list_blocks, register_block
from hsizoo.blocks.ssdie import SSDIE, InvertedResidual, SumInteraction
from hsizoo.blocks.tokenizer import PixelTokenizer, SequenceEmbedding, SPTokenizer
from hsizoo.blocks.transformer import Attend, TransformerBlock, TransformerEncoder
from hsizoo.blocks.volume import VolumeConv
from hsizoo.blocks.windows import WindowAttention

__all__ = [
    "DBAM",
    "SSDIE",
    "Attend",
    "CAFEncoder",
    "ChannelGate",
    "ChannelSimilarity",
    "CrossLayerFusion",
    "EdgeContext",
    "InvertedResidual",
    "Morphology",
    "PixelTokenizer",
    "PositionAttention",
    "SPTokenizer",
    "SequenceEmbedding",
    "SumInteraction",
    "TransformerBlock",
    "TransformerEncoder",
    "VolumeConv",
    "WindowAttention",
    "create_block",
    "list_blocks",
    "register_block",
]
