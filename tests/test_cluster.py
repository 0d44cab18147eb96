"""`predict` and `benchmark` on real worker processes, on loopback."""

import importlib
import json
import logging
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster
from helpers import ROOT, examples, make_arrays
from numpy.testing import assert_allclose, assert_array_equal
from rasters import write_fields, write_flight, write_tiff

from hsizoo import HSIZooError, Recipe, Scene, fit, load_scene, predict, run_benchmark, save_model
from hsizoo.cluster import Cluster
from hsizoo.data.provenance import PixelSearch
from hsizoo.io.maps import read_map

pytestmark = pytest.mark.xdist_group("cluster")

OWN_MODEL = """
import hsizoo, torch

@hsizoo.register_model("far_away")
class FarAway(hsizoo.PatchModel):
    def __init__(self, in_chans, num_classes):
        super().__init__(in_chans, num_classes, patch_size=1)
        self.num_features = in_chans
        self.reset_classifier(num_classes)

    def forward_windows(self, x):
        return x.flatten(1)
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, memory_limit=0, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cube():
    """It holds the training scene, and a hole."""
    cube = np.pad(make_arrays()[0], ((9, 21), (20, 8), (0, 0)), "reflect")
    cube[44:52, 10:30] = 0
    return cube


def contents(path):
    raster, header = read_map(path)
    return raster.stored(raster.extent), header.training_pixels


@pytest.mark.parametrize("kind", ["array", "envi", "geotiff"])
def test_the_map_is_the_local_one(client, model, cube, tmp_path, kind):
    files = {"envi": write_flight(tmp_path / "a.img", cube)}
    files["geotiff"] = write_tiff(tmp_path / "b.tif", cube, compress="deflate")
    scene = Scene(cube) if kind == "array" else load_scene(files[kind])
    here = contents(predict(model, scene, tmp_path / "here.tif"))
    there = contents(predict(model, scene, tmp_path / "there.tif", scheduler=client))
    assert len(there[1]) >= 60
    for one, other in zip(here, there, strict=True):
        assert_array_equal(one, other)


def test_a_wide_halo_joins_exactly(client, scene, cube):
    model = fit("scalemix", scene, epochs=1)
    torch.nn.init.normal_(model.head.first.weight, std=0.1)
    found = predict(model, cube, proba=True, scheduler=client, tile_size=25)
    assert_allclose(found, predict(model, cube, proba=True), atol=1e-5)


def test_files_share_the_workers_and_the_model_is_sent_once(
    client, cli, model, cube, tmp_path, monkeypatch
):
    sent, submit = [], Client.submit

    def counting(self, function, *arguments, **options):
        sent.append(function is bytes)
        return submit(self, function, *arguments, **options)

    monkeypatch.setattr(Client, "submit", counting)
    save_model(model, "model")
    names = [write_flight(Path(f"{n}.img"), cube[n:, : 20 + n]).name for n in range(6)]
    cli("predict", *names, "-m", "model", "-o", "maps", "--scheduler", client.scheduler.address)
    assert (sum(sent), len(sent) > 6) == (1, True)
    for name in names:
        found = contents(Path("maps", name).with_suffix(".tif"))[0][..., 0]
        assert_array_equal(found, predict(model, load_scene(name)))


def test_a_benchmark_runs_a_users_model_there_with_the_local_result(client, cli, monkeypatch):
    Path("own.py").write_text(OWN_MODEL)
    write_flight(Path("flight.img"))
    write_fields(Path("fields.gpkg"))
    words = "--import own.py benchmark flight.hdr --labels fields.gpkg -m far_away -m knn --json"
    words = [*words.split(), "--seeds", 2, "--epochs", 2, "--repeat-under", 999]
    here = json.loads(cli(*words, "-o", "here"))
    monkeypatch.setattr("hsizoo.benchmark.trial.fit", None)
    there = json.loads(cli(*words, "-o", "there", "--scheduler", client.scheduler.address))
    assert len(there) == 4
    assert [run["accuracy"] for run in there] == [run["accuracy"] for run in here]
    assert Path("there/flight-paper.md").exists()


def test_an_imported_model_needs_no_file_on_the_workers(client, scene, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(OWN_MODEL.replace("far_away", "imported"))
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("only_here")
    model = fit("imported", scene, epochs=2)
    assert_array_equal(predict(model, scene, scheduler=client), predict(model, scene))
    (result,) = run_benchmark(["imported"], [scene], tmp_path, seeds=[0], scheduler=client)
    assert result.accuracy["oa"] > 0.5


def test_the_guide_runs_as_written(client, cli, model):
    save_model(model, "model")
    write_flight(Path("flight.img"))
    for language, example in examples(ROOT / "docs" / "large-scenes.md"):
        example = example.replace("tcp://host:8786", client.scheduler.address)
        if language == "python":
            exec(example, {})
        elif example.startswith("hsizoo predict") and "cuda" not in example:
            cli(*example.replace("flights/*", "flight").split()[1:])
    assert_array_equal(contents(Path("maps/flight.tif"))[0], contents(Path("map.tif"))[0])


def test_mistakes_are_named(client, model, scene, tmp_path, monkeypatch):
    with pytest.raises(HSIZooError, match="address or a dask Client"):
        predict(model, scene, scheduler=4)
    with pytest.raises(HSIZooError, match="No dask scheduler answers"):
        predict(model, scene, scheduler="nonsense://")
    one = Scene(scene.read(), scene.labels == 1)
    with pytest.raises(HSIZooError, match=r"vit: .* at least two classes"):
        run_benchmark(["vit"], [one], tmp_path, recipe=Recipe(), scheduler=client)
    with monkeypatch.context() as patch:
        patch.setattr(client, "run", lambda *_, **__: {"tcp://far": FileNotFoundError()})
        with pytest.raises(HSIZooError, match="tcp://far does not see"):
            predict(model, load_scene(write_flight(tmp_path / "a.img")), scheduler=client)
    monkeypatch.setattr("hsizoo.cluster.__version__", "0.0.1")
    with pytest.raises(HSIZooError, match=r"Install version 0\.0\.1"):
        Cluster(client)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(HSIZooError, match=r"hsizoo\[dask\]"):
        predict(model, scene, scheduler=client)


def test_a_worker_that_is_killed_half_way_costs_nothing(client, model, cube, tmp_path, monkeypatch):
    scene = load_scene(write_flight(tmp_path / "flight.img", cube))
    expected = contents(predict(model, scene, tmp_path / "here.tif"))
    address, victim = next(iter(client.run(os.getpid).items()))
    count, add = iter(range(99)), PixelSearch.add

    def kill_after_twenty(*arguments):
        if next(count) == 20:
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        add(*arguments)

    monkeypatch.setattr(PixelSearch, "add", kill_after_twenty)
    found = contents(predict(model, scene, tmp_path / "map.tif", scheduler=client, tile_size=10))
    assert next(count) == 42
    assert address not in client.nthreads()
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)
