"""Reusable network blocks. Importing this package registers them for the models' slots."""

from hsizoo.blocks.caf import CAFEncoder, CrossLayerFusion
from hsizoo.blocks.context import EdgeContext
from hsizoo.blocks.dbam import DBAM, ChannelGate, ChannelSimilarity, PositionAttention
from hsizoo.blocks.registry import create_block, list_blocks, register_block
from hsizoo.blocks.ssdie import SSDIE, InvertedResidual, SumInteraction
from hsizoo.blocks.tokenizer import PixelTokenizer, SPTokenizer
from hsizoo.blocks.transformer import TransformerBlock, TransformerEncoder

__all__ = [
    "DBAM",
    "SSDIE",
    "CAFEncoder",
    "ChannelGate",
    "ChannelSimilarity",
    "CrossLayerFusion",
    "EdgeContext",
    "InvertedResidual",
    "PixelTokenizer",
    "PositionAttention",
    "SPTokenizer",
    "SumInteraction",
    "TransformerBlock",
    "TransformerEncoder",
    "create_block",
    "list_blocks",
    "register_block",
]
