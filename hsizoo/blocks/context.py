"""Edge-aware context at four ranges, for every pixel of an image at once.

Images are flattened row by row, so that a neighbour is a fixed offset away and every operation
runs over contiguous memory. Each step shortens them at both ends. What wraps round a row's end
only ever reaches the halo.
"""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_NEAR = (1, 2)
_MID, _FAR = (4, 2, 1), (16, 8, 4, 2, 1)
_WIDE = (9, 9, 3, 3, 1, 1)  # 3 x 3 means at these steps make a 27 x 27 mean, taken twice
_NEAR_SOFTNESS = 0.7
_PATH_BIAS = 2.6  # the log weight of a neighbour with no edge on the way, against the centre's 0
_TEXTURE_FLOOR = 0.1


class EdgeContext(nn.Module):
    """Maps (N, C, H, W) to four (N, C + 1, H - 2 · halo, W - 2 · halo) views.

    The added channel is texture: the log mean square distance to the eight adjacent pixels.

    - Near: each pixel attends to eight neighbours at dilation 1 and then 2, by how alike they are.
    - Mid: the near view attends at dilations 4, 2 and 1, by its strongest edge on the straight way
      there. It gathers its own field, and nothing of a similar one beyond a road.
    - Far: the mid view goes on likewise, at dilations 16, 8, 4, 2 and 1.
    - Wide: a 53 x 53 weighted mean that ignores edges.

    Pixels that are not valid get no weight, and block the way as an edge does.

    Attributes:
        halo: The reach in pixels.
        scale: The usual distance between adjacent pixels, in the input and in the near view.
    """

    halo = 1 + sum(_NEAR + _MID + _FAR)  # the texture reaches 1
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(2))

    @torch.no_grad()
    def calibrate(self, images: list[tuple[Tensor, Tensor]]) -> None:
        """Set `scale` from pairs of an image and its valid pixels, as `forward` takes them."""
        for stage in range(2):
            distances = []
            for x, valid in images:
                x, valid = (pad(part, (sum(_NEAR) + 1,) * 4) for part in (x, valid))
                width, x, valid = x.shape[-1], x.flatten(2), valid.flatten(2)
                if stage:
                    x = self._near(x, valid, width)[0][:, :-1]
                    valid = _middle(valid, x.shape[-1])
                for offset in (1, width):
                    distances.append((_distance(x, offset) * _both(valid, offset)).flatten())
            found = torch.cat(distances)
            found = found[found > 1e-3 * found.mean()]  # resampled scenes repeat pixels
            self.scale[stage] = found.median() if len(found) else 1

    def forward(self, x: Tensor, valid: Tensor, count: int = 4) -> list[Tensor]:
        """The first `count` views. `valid` is (N, 1, H, W) of 0 and 1, and `x` is 0 where it is."""
        height, width = x.shape[-2] - 2 * self.halo, x.shape[-1]
        x, valid = (pad(part.flatten(2), (self.halo, self.halo)) for part in (x, valid))
        views = (_middle(view, height * width) for view in self._views(x, valid, width))
        inner = slice(self.halo, -self.halo)
        return [view.unflatten(-1, (height, width))[..., inner] for view in islice(views, count)]

    def _views(self, x: Tensor, valid: Tensor, width: int) -> Iterator[Tensor]:
        near, textured = self._near(x, valid, width)
        yield near
        paths = self._paths(near[:, :-1], _middle(valid, near.shape[-1]), width)
        yield (mid := _attend_along(near, paths, _MID, width))
        yield _attend_along(mid, paths, _FAR, width)
        length = x.shape[-1] - 2 * (self.halo - sum(_WIDE)) * (width + 1)
        total = torch.cat([_middle(textured, length), _middle(valid, length)], dim=1)
        for step in _WIDE:
            total = _box(total, step, width)
        yield total[:, :-1] / total[:, -1:].clamp_min(1)

    def _near(self, x: Tensor, valid: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The near view, and the input that it was made from: `x` with its texture."""
        offsets = _offsets(1, width)
        distances = [_distance(x, offset) / self.scale[0] for offset in offsets]
        joined = [_both(valid, offset) for offset in offsets]
        energy = _round_each(
            [d.square() * j for d, j in zip(distances, joined, strict=True)], width
        )
        texture = (energy / _round_each(joined, width).clamp_min(1) + _TEXTURE_FLOOR).log()
        textured = torch.cat([x, pad(texture, (width + 1, width + 1)) * valid], dim=1)
        near = textured
        for dilation in _NEAR:
            if dilation > 1:
                x, valid = (_middle(part, near.shape[-1]) for part in (x, valid))
                offsets = _offsets(dilation, width)
                distances = [_distance(x, offset) / self.scale[0] for offset in offsets]
            weights = [
                (-distance / _NEAR_SOFTNESS).exp() * _both(valid, offset)
                for distance, offset in zip(distances, offsets, strict=True)
            ]
            near = _attend(near, weights, dilation, width)
        return near, textured

    def _paths(self, guide: Tensor, valid: Tensor, width: int) -> dict[int, list[Tensor]]:
        """By dilation, the weights of straight paths: the least of those of their single steps."""
        logits = [
            _PATH_BIAS - _distance(guide, offset) / self.scale[1] for offset in _offsets(1, width)
        ]
        weights = [
            logit.clamp_min(-30).exp() * _both(valid, offset)
            for logit, offset in zip(logits, _offsets(1, width), strict=True)
        ]
        paths = {1: weights}
        while (half := max(paths)) < max(_FAR):
            paths[2 * half] = [
                torch.minimum(*_shifted(weight, offset))
                for weight, offset in zip(paths[half], _offsets(half, width), strict=True)
            ]
        return paths


def _offsets(dilation: int, width: int) -> list[int]:
    """To the right, down left, down and down right. Each also serves its opposite direction."""
    return [dilation * offset for offset in (1, width - 1, width, width + 1)]


def _middle(x: Tensor, length: int) -> Tensor:
    return x.narrow(-1, (x.shape[-1] - length) // 2, length)


def _shifted(x: Tensor, offset: int, count: int = 2) -> list[Tensor]:
    """Views whose entries i are `x` at i, at i + `offset`, and so on."""
    length = x.shape[-1] - (count - 1) * offset
    return [x.narrow(-1, number * offset, length) for number in range(count)]


def _distance(x: Tensor, offset: int) -> Tensor:
    """Entry i is the distance between pixels i and i + `offset`."""
    squares = torch.sub(*_shifted(x, offset)).square_().sum(dim=1, keepdim=True)
    return squares.clamp_min(1e-20).sqrt()


def _both(valid: Tensor, offset: int) -> Tensor:
    return torch.mul(*_shifted(valid, offset))


def _neighbours(edges: list[Tensor], dilation: int, width: int) -> list[tuple[int, Tensor]]:
    """For each of the eight directions: where the neighbours start, and the edges to them."""
    margin = dilation * (width + 1)
    length = edges[0].shape[-1] + dilation - 2 * margin
    return [
        (margin + shift, edge.narrow(-1, margin - back, length))
        for edge, offset in zip(edges, _offsets(dilation, width), strict=True)
        for shift, back in ((offset, 0), (-offset, offset))
    ]


def _round_each(edges: list[Tensor], width: int) -> Tensor:
    """The sum over each pixel's eight edges."""
    return torch.stack([edge for _, edge in _neighbours(edges, 1, width)]).sum(dim=0)


def _attend(x: Tensor, weights: list[Tensor], dilation: int, width: int) -> Tensor:
    """The weighted mean of each pixel, at weight 1, and its eight neighbours."""
    neighbours = _neighbours(weights, dilation, width)
    share = 1 / sum((weight for _, weight in neighbours), torch.ones_like(neighbours[0][1]))
    result = _middle(x, share.shape[-1]) * share
    for start, weight in neighbours:
        result.addcmul_(x.narrow(-1, start, share.shape[-1]), weight * share)
    return result


def _attend_along(
    x: Tensor, paths: dict[int, list[Tensor]], dilations: tuple[int, ...], width: int
) -> Tensor:
    for dilation in dilations:
        lengths = (x.shape[-1] - offset for offset in _offsets(dilation, width))
        x = _attend(x, list(map(_middle, paths[dilation], lengths)), dilation, width)
    return x


def _box(x: Tensor, step: int, width: int) -> Tensor:
    """The sum over a 3 x 3 grid of pixels that are `step` apart."""
    for offset in (step * width, step):
        first, second, third = _shifted(x, offset, 3)
        x = (first + second).add_(third)
    return x
