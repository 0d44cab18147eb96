import numpy as np
import pytest
import torch
from helpers import IDS, QUICK, make_arrays
from numpy.testing import assert_allclose, assert_array_equal

from hsizoo import HSIZooError, Scene, create_model, evaluate, fit, load_scene, predict
from hsizoo.inference.classifier import Classifier
from hsizoo.io.maps import read_map


@pytest.fixture(scope="module")
def proba(model, scene):
    return predict(model, scene, proba=True)


def test_every_pixel_gets_one_of_the_users_ids(model, scene, proba):
    prediction = predict(model, scene)
    assert (prediction.shape, prediction.dtype) == ((30, 42), np.uint16)
    assert set(prediction.ravel()) == set(IDS)
    assert_array_equal(np.take(IDS, proba.argmax(-1)), prediction)
    assert_allclose(proba.sum(-1), 1, atol=1e-5)


def test_it_agrees_with_the_plain_module_on_raw_windows(model, scene, proba):
    windows = torch.from_numpy(scene.read()).unfold(0, 7, 1).unfold(1, 7, 1)
    with torch.no_grad():
        plain = model(windows.flatten(0, 1)).softmax(1).view(24, 36, 3)
    assert_allclose(proba[3:-3, 3:-3], plain, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_crop_gets_the_classes_of_the_whole_scene(model, scene, proba, seed):
    top, left, height, width = np.random.default_rng(seed).integers(7, 15, 4)
    crop = np.s_[top : top + height, left : left + width]
    cropped = predict(model, scene.read()[crop], proba=True)
    assert_allclose(cropped[3:-3, 3:-3], proba[crop][3:-3, 3:-3], atol=1e-4)


@pytest.mark.parametrize("size", [5, 13, 29])
def test_the_tile_size_does_not_matter(model, scene, proba, size):
    assert_allclose(predict(model, scene, proba=True, tile_size=size), proba, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 3)])
def test_scenes_smaller_than_a_window(model, scene, shape):
    assert_array_equal(predict(model, scene.read()[: shape[0], : shape[1]]), np.ones(shape))


@pytest.mark.parametrize("fill", [0, -9999, np.nan, np.inf])
def test_no_data_gets_no_class_and_stays_out_of_its_neighbours(model, scene, proba, fill):
    cube = np.pad(scene.read(), ((4, 0), (2, 5), (0, 0)), constant_values=fill)
    assert_allclose(predict(model, cube, proba=True)[4:, 2:-5], proba, atol=1e-4)
    assert_array_equal(predict(model, cube) > 0, np.pad(np.ones((30, 42)), ((4, 0), (2, 5))))


def test_zero_can_be_a_class():
    cube, labels = make_arrays(ids=(1, 2, 3))
    cube[0] = 0
    scene = Scene(cube, labels - 1, unlabelled=-1, zero_is_class=True)
    prediction = predict(fit("dbaie", scene, np.eye(30, 42, 6, dtype=bool), recipe=QUICK), scene)
    assert (prediction[0] == 255).all()
    assert evaluate(prediction, scene).per_class[0] > 0.8


def test_the_model_is_left_as_it_was(scene):
    model = create_model("dbaie", in_chans=12, num_classes=3)
    model.classes = scene.classes
    predict(model, scene)
    assert model.training
    assert not model.spectral_stem.bn.running_mean.any()


@pytest.mark.parametrize("name", ["map.npy", "map.tif", "map.img"])
def test_files_hold_the_same_values(model, scene, split, proba, tmp_path, name):
    path = predict(model, scene, tmp_path / "new" / name, tile_size=16)
    raster, header = read_map(path)
    assert_array_equal(raster.stored(raster.extent)[..., 0], predict(model, scene))
    assert (header.model, header.classes) == ("dbaie", model.classes)
    assert_array_equal(header.training_pixels, np.argwhere(split.train))
    assert_allclose(load_scene(predict(model, scene, path, proba=True)).read(), proba, atol=1e-4)


def test_numpy_reads_a_map(model, scene, tmp_path):
    assert_array_equal(np.load(predict(model, scene, tmp_path / "m.npy")), predict(model, scene))


@pytest.mark.parametrize("name", ["map.npy", "map.tif", "map.hdr", "map.png"])
def test_an_interruption_leaves_the_earlier_map(model, scene, tmp_path, monkeypatch, name):
    def files():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    calls = iter(range(3))

    def interrupt(self, piece):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return self.output.blank((piece.shape[0] - 6, piece.shape[1] - 6))

    predict(model, scene, tmp_path / name)
    before = files()
    monkeypatch.setattr(Classifier, "piece", interrupt)
    with pytest.raises(KeyboardInterrupt):
        predict(model, scene, tmp_path / name, tile_size=16)
    assert files() == before


def test_mistakes_are_named(model, scene, tmp_path):
    for arguments, options, message in [
        (("dbaie_ip", scene.read()), {}, "200 bands.*has 12.*hsizoo train"),
        ((create_model("dbaie", in_chans=12), scene), {}, "untrained"),
        (("dbaie", scene), {}, "has no weights"),
        ((model, scene, tmp_path / "map.jpg"), {}, "must end in"),
        ((model, scene, tmp_path / "map.png"), {"proba": True}, "cannot hold probabilities"),
    ]:
        with pytest.raises(HSIZooError, match=message):
            predict(*arguments, **options)
    assert list(tmp_path.iterdir()) == []
