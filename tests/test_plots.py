import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

from hsizoo import Scene, plot_map


@pytest.fixture(autouse=True)
def _close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def legend_of(figure):
    (legend,) = [ax.get_legend() for ax in figure.axes if ax.get_legend()]
    pairs = zip(legend.get_texts(), legend.get_patches(), strict=True)
    return {text.get_text(): to_hex(patch.get_facecolor()) for text, patch in pairs}


def test_scene_truth_and_prediction_share_one_legend(scene):
    figure = plot_map(np.full((30, 42), 4), scene)
    assert [ax.get_title() for ax in figure.axes[:3]] == ["Scene", "Ground truth", "Prediction"]
    legend = legend_of(figure)
    truth, prediction = (ax.images[0].get_array() for ax in figure.axes[1:3])
    assert list(legend) == ["Wheat", "Water", "Woods"]
    assert [to_hex(truth[5, col]) for col in (0, 20, 41)] == list(legend.values())
    assert (to_hex(prediction[0, 0]), to_hex(truth[0, 0])) == (legend["Water"], "#000000")


def test_it_draws_into_given_axes(scene):
    figure, ax = pyplot.subplots()
    assert plot_map(scene.labels, ax=ax) is figure
    assert list(legend_of(figure)) == ["Class 1", "Class 4", "Class 300"]


def test_class_names_are_never_typeset(scene):
    names = [r"$\nosuch$", "_under", "a$b"]
    figure = plot_map(scene.labels, Scene(scene.read(), scene.labels, class_names=names))
    figure.canvas.draw()
    assert list(legend_of(figure)) == names


def test_a_long_strip_is_thinned_for_display():
    scene = Scene(np.random.default_rng(0).random((5, 4500, 3)))
    figure = plot_map(np.ones((5, 4500), int), scene)
    assert [ax.images[0].get_array().shape[:2] for ax in figure.axes[:2]] == [(2, 1500)] * 2
