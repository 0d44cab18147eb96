"""What version 0.1.0 stored, which every later version must open. Never rewrite these files.

Each model had a few steps on `scene.npz`, with small arguments. ScaleMix then got noise on its
first layer, so that all of its views count.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import NAMES
from numpy.testing import assert_allclose

from hsizoo import Scene, evaluate, fit, load_model, load_scene, predict
from hsizoo.benchmark.results import Result
from hsizoo.data.provenance import training_mask

STORED = Path(__file__).with_name("format_1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(scope="module")
def scene():
    return load_scene(STORED / "scene.npz")


@pytest.mark.parametrize("name", EXPECTED["proba"])
def test_a_checkpoint_opens_whole(name, scene):
    model = load_model(STORED / name)
    proba = predict(model, scene.read()[:4], proba=True)
    assert_allclose(proba[[0, 2, 3], [0, 20, 35]], EXPECTED["proba"][name], atol=1e-4)
    assert (model.architecture, model.class_names) == (name, NAMES)
    assert model.wavelengths.tolist() == scene.wavelengths.tolist()
    assert (model.history[-1]["labels"], model.accuracy["protocol"]) == (60, "Stored.")
    assert np.argwhere(training_mask(model.trained_on, scene)).tolist() == EXPECTED["trained"]


def test_a_pretrained_base_is_still_a_start(scene):
    base, flipped = load_model(STORED / "scalemix_base"), np.s_[::-1, ::-1]
    other = Scene(scene.read()[flipped], scene.labels[flipped])
    assert base.prior.any()
    assert fit(base, other, epochs=1).prior.tolist() == base.prior.tolist()


@pytest.mark.parametrize("name", ["map.tif", "map.img", "map.npy"])
def test_a_map_is_scored_as_before(name, scene):
    report = evaluate(STORED / name, scene)
    assert (report.oa, report.left_out) == (pytest.approx(EXPECTED["oa"]), 60)


def test_a_benchmark_result_opens():
    result = Result.read(STORED / "result.json")
    assert (result.model, result.seed, result.parameters) == ("dbaie", 0, 231_372)
    assert result.accuracy["oa"] == pytest.approx(0.9893, abs=1e-4)
