import numpy as np
import pytest
from scipy import ndimage

from hsizoo import HSIZooError, Scene, split_labels


def counts(scene, mask):
    return np.bincount(scene.labels[mask], minlength=17)[1:]


def test_the_papers_split_of_indian_pines(indian_pines):
    train, test = split_labels(indian_pines, 0.1, method="random")
    assert (train.sum(), test.sum()) == (1025, 9224)
    assert (
        np.abs(counts(indian_pines, train) - 0.1 * counts(indian_pines, train | test)).max() <= 0.5
    )


def test_a_count_per_class_leaves_small_classes_something_to_test(indian_pines):
    train = split_labels(indian_pines, 30, method="random").train
    assert counts(indian_pines, train).tolist() == [30] * 6 + [14, 30, 10] + [30] * 7


def test_blocks_are_the_default_and_meet_the_quota(indian_pines):
    train, test = split_labels(indian_pines, 0.1)
    assert train.sum() == pytest.approx(1025, abs=15)
    assert test.sum() > 5000
    assert not (ndimage.maximum_filter(train, 13) & test).any()


@pytest.mark.parametrize("method", ["random", "blocks", "polygons"])
@pytest.mark.parametrize("seed", range(25))
def test_any_split_is_disjoint_complete_and_repeatable(method, seed):
    rng = np.random.default_rng(seed)
    coarse = rng.choice([0, 0, 2, 7, 500], rng.integers(2, 9, 2))
    labels = np.kron(coarse, np.ones(rng.integers(1, 12, 2), int))
    labels[0, 0] = 9
    scene = Scene(np.ones((*labels.shape, 1)), labels)
    size = rng.uniform(0.01, 0.99) if seed % 2 else int(rng.integers(1, 40))
    buffer = int(rng.integers(0, 7))
    train, test = split_labels(scene, size, method=method, seed=seed, buffer=buffer)
    assert train.dtype == test.dtype == bool
    assert not (train & test).any()
    assert labels[train | test].all()
    assert set(labels[train]) == set(scene.classes.ids)
    assert (split_labels(scene, size, method=method, seed=seed, buffer=buffer).train == train).all()
    if method == "random":
        assert ((train | test) == (labels > 0)).all()
    else:
        assert (ndimage.distance_transform_cdt(~train, "chessboard")[test] > buffer).all()


@pytest.mark.parametrize("method", ["random", "blocks", "polygons"])
def test_seeds_differ(indian_pines, method):
    one, other = (split_labels(indian_pines, 10, method=method, seed=s).train for s in (0, 1))
    assert (one != other).any()


@pytest.mark.parametrize("seed", range(5))
def test_polygons_are_held_out_whole(seed):
    cell = np.pad(np.ones((20, 25), int), 4)
    labels, number = (
        np.kron(grid, cell) for grid in ([[1] * 4, [2] * 4], np.arange(1, 9).reshape(2, 4))
    )
    train, test = split_labels(Scene(labels[..., None], labels), 0.7, method="polygons", seed=seed)
    assert sorted(np.bincount(number[train], minlength=9)[1:]) == [0] * 2 + [500] * 6
    assert np.bincount(labels[test]).tolist() == [0, 500, 500]


@pytest.mark.parametrize("size", [0, -1, 1.0, 2.5, "10%", float("nan")])
def test_a_bad_size_is_refused(scene, size):
    with pytest.raises(HSIZooError, match="train_size must be"):
        split_labels(scene, size)


def test_other_mistakes(scene):
    with pytest.raises(HSIZooError, match="Did you mean 'blocks'"):
        split_labels(scene, 0.1, method="block")
    with pytest.raises(HSIZooError, match="no labels"):
        split_labels(Scene(scene.read()), 0.1)
