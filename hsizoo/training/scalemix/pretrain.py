"""`pretrain`: learning ScaleMix's prior from many small tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from einops import reduce
from torch import Tensor
from torch.nn.functional import cross_entropy

from hsizoo.console import progress
from hsizoo.data.provenance import TrainingPixels
from hsizoo.data.scene import Scene
from hsizoo.data.statistics import BandStatistics
from hsizoo.data.tiles import busiest
from hsizoo.devices import seeded
from hsizoo.errors import HSIZooError, check_count
from hsizoo.models import ScaleMix
from hsizoo.training.scalemix.pixels import Pixels, gather, thinned
from hsizoo.training.scalemix.prior import Cues
from hsizoo.training.scalemix.teacher import Teacher

_MAX_SIDE, _MAX_LABELS = 640, 4000  # of each scene
_COARSENING = (1, 1, 2, 3) * 3
_SHOTS = (5, 10, 10, 20, 3, 10) * 3
_QUERIES = 400
_RIVALS = 3  # only a pixel's likeliest classes take part
_DECAY = 0.001

Episodes = tuple[Tensor, Tensor, Tensor]  # the rivals' logits, their terms, and the right one


def pretrain(scenes: Scene | Sequence[Scene], *, seed: int = 0) -> ScaleMix:
    """Learn the part of ScaleMix that carries over to other sensors and classes.

    Each scene is imitated with other band sets and coarser pixels. In each episode, a teacher gets
    3 to 20 labels of some classes, and the prior learns to correct its mistakes on the rest.

    Args:
        scenes: Labelled scenes of any sensors, each with at least three classes of 25 labels. Of a
            large one, at most 4,000 labels of its most labelled 640 x 640 pixels are used.
        seed: On one machine, the same seed gives the same weights.

    Returns:
        A model without classes, for `fit` to start from.

    Example:
        ```python
        base = pretrain([load_scene("flight.hdr", "fields.gpkg"), my_scene])
        model = fit(base, new_scene)
        ```
    """
    check_count("seed", seed, minimum=0)
    scenes = list(scenes) if isinstance(scenes, Sequence) else [scenes]
    if not scenes or not all(isinstance(scene, Scene) for scene in scenes):
        raise HSIZooError("pretrain takes a list of scenes, from load_scene or load_dataset.")
    with seeded(seed, torch.device("cpu")):
        model, tasks, rng = ScaleMix(), [], np.random.default_rng(seed)
        masks = [_chosen_labels(scene, number) for number, scene in enumerate(scenes, start=1)]
        with progress("Pretraining", len(scenes) * len(_COARSENING)) as advance:
            for scene, mask in zip(scenes, masks, strict=True):
                episodes: list[Episodes] = []
                for imitation in _imitations(scene, mask, rng):
                    episodes += _episodes(imitation, rng)
                    advance(1)
                tasks.append(tuple(map(torch.cat, zip(*episodes, strict=True))))
    model.prior.copy_(_best_prior(tasks, len(model.prior)))
    records = map(TrainingPixels.record, scenes, masks)
    model.trained_on = [replace(record, pretraining=True) for record in records]
    model.history = [{"pretraining": True, "labels": int(sum(map(np.sum, masks))), "seed": seed}]
    return model.eval()


def _chosen_labels(scene: Scene, number: int) -> np.ndarray:
    mask, part = np.zeros(scene.shape[:2], bool), busiest(scene.truth.labelled, _MAX_SIDE)
    mask[part] = scene.truth.labelled[part]
    mask = scene.with_data(mask)
    _, targets, counts = np.unique(scene.truth.values[mask], False, True, True)
    if (counts >= 25).sum() < _RIVALS:
        raise HSIZooError(f"Pretraining needs three classes of 25 labels, unlike scene {number}.")
    kept = thinned(torch.from_numpy(targets), _MAX_LABELS).numpy()
    mask[mask] = np.isin(np.arange(len(targets)), kept)
    return mask


def _imitations(scene: Scene, mask: np.ndarray, rng: np.random.Generator) -> Iterator[Scene]:
    """The scene as other sensors might have seen it, with only the labels under `mask`."""
    part = busiest(scene.truth.labelled, _MAX_SIDE)
    cube, labels = scene.read(part)[..., scene.usable_bands], np.zeros(mask.shape, np.int32)
    labels[mask] = np.unique(scene.truth.values[mask], return_inverse=True)[1] + 1
    bands = cube.shape[2]
    for factor in _COARSENING:
        count = rng.integers((bands + 1) // 2, bands + 1)
        first, step = rng.integers(bands - count + 1), rng.integers(1, 2 + min(2, count // 8))
        factor = factor if min(part.shape) >= 16 * factor else 1
        rows, cols = (slice(side - side % factor) for side in part.shape)
        pattern, sizes = "(h i) (w j) ... -> h w ...", {"i": factor, "j": factor}
        coarse = reduce(cube[rows, cols, first : first + count : step], pattern, "mean", **sizes)
        fine = labels[part][rows, cols]
        most = reduce(fine, pattern, "max", **sizes)
        least = reduce(np.where(fine > 0, fine, fine.max()), pattern, "min", **sizes)
        yield Scene(coarse, most * (most == least), band_axis=2)


@torch.no_grad()
def _episodes(scene: Scene, rng: np.random.Generator) -> Iterator[Episodes]:
    if not (mask := scene.with_data(scene.truth.labelled)).any():
        return
    model = ScaleMix(scene.shape[2], len(scene.classes))
    model.classes = scene.classes
    model.fit_preprocessing(BandStatistics.of([scene]))
    views, labels, _, sample = gather(model, [scene], [mask])
    for number, shots in enumerate(_SHOTS):
        classes = torch.nonzero(labels.bincount() > shots + 5)[:, 0]
        if len(classes) < _RIVALS:
            continue
        if number % 2:
            count = int(rng.integers(_RIVALS, len(classes) + 1))
            classes = classes[torch.randperm(len(classes))[:count]].sort().values
        order = torch.randperm(len(labels))
        shown = torch.cat([order[labels[order] == label][:shots] for label in classes])
        asked = order[torch.isin(labels[order], classes) & ~torch.isin(order, shown)][-_QUERIES:]
        targets = torch.searchsorted(classes, labels)
        pixels = Pixels(views[shown], targets[shown], torch.arange(len(shown)), sample[:2000])
        logits, terms = Cues(Teacher(pixels, model.view_sizes))(views[asked])
        logits, rivals = logits.topk(_RIVALS)
        rows, right = torch.nonzero(rivals == targets[asked, None]).T
        yield logits[rows], terms[rows[:, None], rivals[rows]], right


def _best_prior(tasks: list[tuple[Tensor, ...]], size: int) -> Tensor:
    """Each scene's cross-entropy counts by its logarithm, so a share gained is worth the same."""
    prior = torch.zeros(size, requires_grad=True)
    optimizer = torch.optim.LBFGS([prior], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        losses = [cross_entropy(logits + terms @ prior, right) for logits, terms, right in tasks]
        total = (torch.stack(losses) + 0.01).log().mean() + _DECAY * prior.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return prior.detach()
