import json

import numpy as np
import pytest
from helpers import make_scene
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn import metrics

from hsizoo import HSIZooError, Scene, evaluate, load_model, predict, split_labels
from hsizoo.data.provenance import TrainingPixels, training_mask
from hsizoo.data.source import Source


def find_training_pixels(records, scene):
    return np.argwhere(training_mask(records, scene))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(10))
def test_figures_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 2, 5, 400], (12, 17), p=[0.3, 0.5, 0.15, 0.05])
    prediction = np.where(rng.random((12, 17)) < 0.6, labels, 0)
    prediction = np.where(prediction, prediction, rng.choice([2, 5, 7, 400], (12, 17)))
    test = rng.random((12, 17)) < 0.8
    report = evaluate(prediction, Scene(np.ones((12, 17, 1)), labels), test)
    true, guess = labels[test & (labels > 0)], prediction[test & (labels > 0)]
    assert report.oa == pytest.approx(metrics.accuracy_score(true, guess))
    assert report.aa == pytest.approx(metrics.balanced_accuracy_score(true, guess))
    assert report.kappa == pytest.approx(metrics.cohen_kappa_score(true, guess))
    assert report.per_class[5] == pytest.approx((guess[true == 5] == 5).mean())
    assert_array_equal(
        report.confusion, metrics.confusion_matrix(true, guess, labels=[2, 5, 7, 400])
    )


def test_an_untested_class_is_named_and_not_averaged(scene):
    report = evaluate(scene.labels, scene, scene.labels == 4)
    assert (report.aa, report.per_class, report.untested) == (1, {4: 1}, ["Wheat", "Woods"])
    assert "Not tested, for lack of pixels: Wheat, Woods." in str(report)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["kappa"] is None


def test_blanks_are_errors_unless_the_cube_has_no_data_there(scene):
    cube, prediction = scene.read(), scene.labels.copy()
    cube[1], prediction[1:3] = np.nan, 0
    report = evaluate(prediction, Scene(cube, scene.labels))
    assert (report.pixels, report.no_data, report.oa) == (28 * 42, 42, pytest.approx(27 / 28))


def test_training_pixels_are_left_out(model, scene, split, tmp_path):
    prediction = predict(model, scene)
    expected = evaluate(prediction, scene, split.test).confusion
    for report in (
        evaluate(prediction, scene, model=model),
        evaluate(prediction, scene, scene.labels > 0, model=model),
        evaluate(predict(model, scene, tmp_path / "map.npy"), scene),
        evaluate(predict(model, scene, tmp_path / "map.tif"), scene.truth),
    ):
        assert_array_equal(report.confusion, expected)
        assert report.left_out == 60
    with pytest.raises(HSIZooError, match="trained on all of them"):
        evaluate(prediction, scene, split.train, model=model)


def test_another_scene_of_the_same_shape_and_labels_is_scored_whole(model):
    other = make_scene(seed=1)
    assert evaluate(other.labels, other, model=model).left_out == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda cube: cube.astype(">u2"),
        lambda cube: cube * np.float32(1e-4),
        lambda cube: (cube / 7).round(),
        lambda cube: cube[..., ::-1],
        lambda cube: cube[..., 5:-10],
        lambda cube: cube[..., 40:100],
        lambda cube: 0.6 * cube + 0.4 * np.roll(cube, 1, axis=1),
        lambda cube: ndimage.gaussian_filter(cube, (1, 1, 0)),
    ],
)
def test_a_scene_is_recognised_however_it_is_stored(indian_pines, change):
    found = find_training_pixels(
        load_model("dbaie_ip").trained_on, Scene(change(indian_pines.read()))
    )
    assert_array_equal(found, np.argwhere(split_labels(indian_pines, 0.1, method="random").train))


@pytest.mark.parametrize("seed", range(8))
def test_crops_and_mosaics_are_recognised(indian_pines, seed):
    train, cube = split_labels(indian_pines, 0.1, method="random").train, indian_pines.read()
    top, left, height, width = np.random.default_rng(seed).integers(15, 70, 4)
    crop = np.s_[top : top + height, left : left + width]
    whole = TrainingPixels.record(indian_pines, train)
    assert_array_equal(find_training_pixels([whole], Scene(cube[crop])), np.argwhere(train[crop]))
    part = TrainingPixels.record(Scene(cube[crop]), train[crop])
    found = find_training_pixels([part], indian_pines)
    assert_array_equal(found, np.argwhere(train[crop]) + np.array([top, left]))


def test_a_scene_is_recognised_without_its_bad_bands(scene, split):
    noise = np.random.default_rng(0).normal(0, 1e4, (30, 42, 3))
    full = Scene(Source(np.dstack([scene.read(), noise]), bad_bands=np.arange(15) >= 12))
    assert_array_equal(
        training_mask([TrainingPixels.record(full, split.train)], scene), split.train
    )


def test_a_scene_without_texture_is_recognised(scene, split):
    flat = Scene(np.dstack([scene.labels + 1.0] * 3))
    found = find_training_pixels([TrainingPixels.record(flat, split.train)], flat)
    assert_array_equal(found, np.argwhere(split.train))


@pytest.mark.parametrize(("name", "fixture"), [("dbaie_ip", "indian_pines"), ("dbaie_pu", "pavia")])
def test_presets_score_what_their_cards_say(name, fixture, request):
    scene, model = request.getfixturevalue(fixture), load_model(name)
    report = evaluate(predict(model, scene), scene, model=name, references=True)
    assert report.pixels == model.accuracy["pixels"] == scene.truth.labelled.sum() - report.left_out
    assert report.oa == pytest.approx(model.accuracy["oa"], abs=1e-3)
    assert report.oa > report.references["Nearest training label"].oa > 0.96
    assert 0.75 < report.references["SVM"].oa < 0.96


def test_mistakes_are_named(scene):
    with pytest.raises(HSIZooError, match=r"\(42, 30\).*\(30, 42\)"):
        evaluate(scene.labels.T, scene)
    with pytest.raises(HSIZooError, match="not probabilities"):
        evaluate(np.ones((30, 42, 3)), scene)
