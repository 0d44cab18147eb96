"""Rearranging trained convolutions, so that prediction does less for the same result."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, skip_init


def fold_norms(model: nn.Module) -> None:
    """In evaluation mode: take each batch norm that follows a convolution into its weights."""
    for layers in [module for module in model.modules() if type(module) is nn.Sequential]:
        for number, (conv, norm) in enumerate(pairwise(list(layers))):
            if (
                type(conv) is nn.Conv2d
                and type(norm) is nn.BatchNorm2d
                and norm.track_running_stats
            ):
                layers[number], layers[number + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()


def pointwise(matrix: Tensor, bias: Tensor | None = None) -> nn.Conv2d:
    """The 1 x 1 convolution with these (out, in) weights."""
    conv = skip_init(nn.Conv2d, *matrix.shape[::-1], 1, bias=False)
    conv.weight = nn.Parameter(matrix[..., None, None].contiguous())
    conv.bias = None if bias is None else nn.Parameter(bias)
    return conv
