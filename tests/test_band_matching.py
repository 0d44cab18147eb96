"""`predict` gives a model the right bands in the right units, or refuses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsizoo import HSIZooError, Scene, create_model, load_model, predict


@pytest.fixture(scope="module")
def preset():
    return load_model("dbaie_ip")


@pytest.fixture(scope="module")
def cube(indian_pines):
    return indian_pines.read()[55:71, 30:50]


@pytest.fixture(scope="module")
def centres(indian_pines):
    return indian_pines.wavelengths


@pytest.fixture(scope="module")
def expected(preset, cube, centres):
    return predict(preset, Scene(cube, wavelengths=centres), proba=True)


def agreement(prediction, proba):
    return (prediction == proba.argmax(-1) + 1).mean()


@pytest.mark.parametrize(
    "order", [np.arange(200)[::-1], *(np.random.default_rng(s).permutation(200) for s in range(3))]
)
def test_bands_are_matched_one_to_one_in_any_order(preset, cube, centres, expected, order, caplog):
    scene = Scene(cube[..., order], wavelengths=centres[order] / 1000)
    assert_allclose(predict(preset, scene, proba=True), expected, atol=1e-5)
    assert caplog.messages == []


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("change", [np.round, lambda nm: nm + 0.3, np.float32])
def test_rounded_and_drifted_centres_keep_their_bands(
    preset, cube, centres, expected, change, step
):
    scene = Scene(cube[..., ::step], wavelengths=change(centres)[::step])
    assert_allclose(predict(preset, scene, proba=True), expected, atol=1e-5)


def test_further_bands_are_ignored_even_where_they_have_no_data(preset, cube, centres, expected):
    extra = np.where(np.eye(16, 20), np.nan, cube[..., 0])[..., None]
    scene = Scene(np.dstack([extra, cube]), wavelengths=[1380, *centres])
    assert_allclose(predict(preset, scene, proba=True), expected, atol=1e-5)


@pytest.mark.parametrize("band", [0, 30, 102, 199])
def test_one_dead_band_passes_however_it_is_dead(preset, cube, centres, expected, band, caplog):
    maps = [predict(preset, Scene(np.delete(cube, band, -1), wavelengths=np.delete(centres, band)))]
    for fill in (0, np.nan, -9999):
        dead = np.where(np.arange(200) == band, fill, cube)
        maps.append(predict(preset, Scene(dead, wavelengths=centres)))
        assert_array_equal(maps[-1], maps[0])
    assert agreement(maps[0], expected) > 0.95
    assert agreement(predict(preset, dead), expected) > 0.95
    assert f"Interpolating what the scene lacks: {centres[band]:.0f} nm." in caplog.messages


def test_one_dead_band_passes_for_a_model_of_few_bands(model, scene):
    dead = Scene(scene.read() * (np.arange(12) != 4), wavelengths=scene.wavelengths)
    assert (predict(model, dead) == predict(model, scene)).mean() > 0.9


@pytest.mark.parametrize(
    "kept", [np.arange(0, 200, 20), np.arange(0, 200, 2), np.r_[:50, 59:200], np.arange(195)]
)
def test_a_cube_that_falls_short_is_refused(preset, cube, centres, kept):
    with pytest.raises(HSIZooError, match=rf"lacks {200 - len(kept)} of the 200.*hsizoo train"):
        predict(preset, Scene(cube[..., kept], wavelengths=centres[kept]))


def test_another_calibration_is_refused(preset, cube, centres):
    with pytest.raises(HSIZooError, match=r"lacks.*hsizoo train"):
        predict(preset, Scene(cube, wavelengths=centres + 1))


def test_an_equal_band_count_is_not_enough(preset, cube):
    with pytest.raises(HSIZooError, match=r"lacks.*hsizoo train"):
        predict(preset, Scene(cube, wavelengths=np.linspace(400, 1000, 200)))


def test_without_wavelengths_an_equal_count_passes_with_a_notice(preset, cube, expected, caplog):
    assert_allclose(predict(preset, cube, proba=True), expected, atol=1e-5)
    assert "has no wavelengths" in caplog.text


@pytest.mark.parametrize("factor", [1e-4, 0.1, 10, 1e4])
def test_other_units_are_refused_unless_the_user_insists(preset, cube, factor):
    with pytest.raises(HSIZooError, match=r"other units.*--ignore-units"):
        predict(preset, cube * factor)
    assert predict(preset, cube * factor, check_units=False).all()


def test_values_far_from_the_training_data_get_a_notice(preset, cube, caplog):
    predict(preset, cube * 3)
    assert "far outside" in caplog.text


def test_the_darkest_and_brightest_classes_are_not_taken_for_other_units(pavia):
    for id_ in (5, 9):
        spectra = pavia.spectra(pavia.labels == id_)[:400].reshape(20, 20, -1)
        assert (predict("dbaie_pu", spectra) == id_).mean() > 0.9


def test_random_weights_and_a_reset_head_make_no_map(cube, tmp_path):
    reset = load_model("dbaie_ip")
    reset.reset_classifier(16)
    for model in (create_model("dbaie_ip"), create_model(pretrained=True, num_classes=3), reset):
        with pytest.raises(HSIZooError, match="untrained"):
            predict(model, cube, tmp_path / "map.tif")
    assert list(tmp_path.iterdir()) == []
