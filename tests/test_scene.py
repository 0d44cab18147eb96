import numpy as np
import pytest
from helpers import make_arrays
from numpy.testing import assert_array_equal

from hsizoo import HSIZooError, Scene
from hsizoo.data.stream import stream
from hsizoo.data.tiles import bounding_tile

CUBE, LABELS = make_arrays()


def test_a_scene_gives_back_what_it_was_given(scene):
    assert scene.shape == (30, 42, 12)
    assert scene.class_names == {1: "Wheat", 4: "Water", 300: "Woods"}
    assert scene.read().dtype == np.float32
    assert_array_equal(scene.read(), CUBE)
    assert_array_equal(scene.labels, LABELS)
    assert not scene.labels.flags.writeable
    assert_array_equal(scene.spectra(LABELS == 4), CUBE[LABELS == 4])


def test_class_names_as_a_list():
    assert Scene(CUBE, LABELS, class_names=list("abc")).class_names == {1: "a", 4: "b", 300: "c"}


def test_float_labels_with_nan_and_other_unlabelled_values():
    labels = np.where(LABELS == 0, np.nan, LABELS)
    assert_array_equal(Scene(CUBE, labels).labels, LABELS)
    zero_is_a_class = Scene(CUBE, LABELS - 1, unlabelled=-1, zero_is_class=True)
    assert zero_is_a_class.classes.ids == (0, 3, 299)
    assert_array_equal(zero_is_a_class.truth.labelled, LABELS > 0)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -9999, -5.1, np.finfo("f4").min])
def test_no_data_values_are_read_as_nan_without_touching_the_cube(value):
    cube = CUBE.astype(np.float32)
    cube[2, 3, 4] = value
    before = cube.copy()
    assert np.argwhere(np.isnan(Scene(cube, nodata=-5.1).read())).tolist() == [[2, 3, 4]]
    assert_array_equal(cube, before)


@pytest.mark.parametrize(("dtype", "fill"), [("i2", -32768), (">i2", 32767), ("u2", 65535)])
def test_an_undeclared_fill_at_the_types_limit_is_no_data(dtype, fill):
    cube = CUBE.astype(dtype)
    cube[2, 3] = cube[4, 4, :5] = fill
    assert np.argwhere(np.isnan(Scene(cube).read()).any(axis=-1)).tolist() == [[2, 3]]


def test_a_masked_array_keeps_its_mask():
    assert_array_equal(np.isnan(Scene(np.ma.masked_less(CUBE, 1500)).read()), CUBE < 1500)


def test_zero_as_no_data_spares_pixels_with_one_dark_band():
    cube = CUBE.copy()
    cube[1, 1, 0] = cube[2, 2] = cube[3, 3, 6:] = 0
    has_data = Scene(cube, nodata=0).with_data(np.ones(LABELS.shape, bool))
    assert np.argwhere(~has_data).tolist() == [[2, 2], [3, 3]]


def test_constant_and_missing_bands_are_not_usable():
    cube = CUBE.astype(float)
    cube[..., 1], cube[..., 2], cube[:9, :, 3], cube[0, 0, 4], cube[-5:] = 7, *[np.nan] * 3, 0
    assert np.flatnonzero(~Scene(cube).usable_bands).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cube": CUBE[..., 0]}, r"\(rows, columns, bands\)"),
        ({"cube": CUBE[:0]}, r"\(rows, columns, bands\)"),
        ({"cube": CUBE.astype(complex)}, "real numbers"),
        ({"cube": np.zeros((1, 1, 5000))}, "limit is 4,096 bands"),
        ({"labels": LABELS.T}, r"\(42, 30\).*\(30, 42, 12\)"),
        ({"labels": LABELS / 8}, "whole numbers"),
        ({"labels": LABELS - 1}, "from -1 to 299"),
        ({"labels": np.arange(30 * 42).reshape(30, 42)}, "limit is 1,000 classes"),
        ({"labels": LABELS, "class_names": list("abcd")}, "4 class names for 3 classes"),
        ({"labels": LABELS, "class_colors": ["red"] * 3}, "#rrggbb"),
        ({"wavelengths": [400, 500]}, "2 wavelengths for a cube of 12 bands"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(HSIZooError, match=message):
        Scene(**{"cube": CUBE} | arguments)


@pytest.mark.parametrize("seed", range(60))
def test_streaming_covers_the_scene_once_with_the_right_halos(seed):
    rng = np.random.default_rng(seed)
    scene = Scene(rng.random((*rng.integers(1, 30, 2), 2)))
    scene.source.block = tuple(rng.integers(1, 9, 2))
    halo, covered = int(rng.integers(0, 6)), np.zeros(scene.shape[:2], int)
    area = bounding_tile(rng.integers(0, scene.shape[:2], (2, 2))) if seed % 2 else None
    for tile, piece in stream(scene.source, halo, int(rng.integers(1, 20)), area=area):
        assert_array_equal(piece, scene.read(tile, halo))
        covered[tile] += 1
    covered[area or ...] -= 1
    assert not covered.any()


@pytest.mark.parametrize("size", [1, 4, 5])
def test_windows_are_cut_in_the_masks_order(size):
    cube = np.random.default_rng(0).random((70, 80, 2), np.float32)
    mask = cube[..., 0] > 0.98
    padded = np.pad(cube, [(size // 2,) * 2] * 2 + [(0, 0)], constant_values=np.nan)
    expected = [padded[r : r + size, c : c + size].transpose(2, 0, 1) for r, c in np.argwhere(mask)]
    assert_array_equal(Scene(cube).windows(mask, size), expected)
