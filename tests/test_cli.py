import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import make_arrays
from matplotlib.image import imread

from hsizoo import __version__, load_model, save_model
from hsizoo.cli import main


@pytest.fixture
def files(tmp_path, model):
    cube, labels = make_arrays()
    np.save(tmp_path / "cube.npy", cube)
    np.save(tmp_path / "labels.npy", labels)
    save_model(model, tmp_path / "trained")


def test_list(cli):
    assert "dbaie_pu" in cli("list")
    rows = json.loads(cli("list", "dbaie_i*", "--json"))
    assert [(row["name"], row["bands"], row["classes"]) for row in rows] == [("dbaie_ip", 200, 16)]


def test_the_demo(cli):
    out = cli("predict", "indian_pines", "-o", "map.png")
    assert "Scored on 9,224 labelled pixels, leaving out 1,025" in out
    assert "SVM" in out
    height, width, _ = imread("map.png").shape
    assert width > 3 * height > 1500


def test_train_predict_evaluate(cli, files, tmp_path):
    protocol = ("--train-size", 20, "--split", "random", "--epochs", 30, "--json")
    trained = json.loads(cli("train", "cube.npy", "--labels", "labels.npy", "-o", "m", *protocol))
    assert trained["oa"] > 0.9
    assert "optimistic" in trained["protocol"]
    assert f"{trained['oa']:.2%}" in (tmp_path / "m" / "README.md").read_text()
    assert cli("predict", "cube.npy", "-m", "m", "-o", "map.tif") == ""
    shutil.rmtree("m")
    scored = json.loads(cli("evaluate", "map.tif", "--labels", "labels.npy", "--json"))
    assert (scored["confusion"], scored["left_out"]) == (trained["confusion"], 60)


def test_without_a_train_size_the_saved_model_has_seen_all_labels(cli, tmp_path):
    cube, labels = make_arrays(rows=64, cols=20)
    np.save("cube.npy", cube)
    np.save("labels.npy", labels)
    out = cli("train", "cube.npy", "--labels", "labels.npy", "-o", "m", "--epochs", 1)
    assert "Nearest training label" in out
    assert len(load_model("m").trained_on[-1].points) == (labels > 0).sum()
    for name in ("README.md", "config.json"):
        assert "cube" not in (tmp_path / "m" / name).read_text()


def test_without_a_map_none_of_the_replaced_model_is_left(cli, files, tmp_path):
    words = "train cube.npy --labels labels.npy -o m --train-size 5 --split random --epochs 1"
    cli(*words.split())
    assert len(list((tmp_path / "m").glob("map.*"))) == 3
    cli(*words.split(), "--no-map", "--overwrite")
    assert list((tmp_path / "m").glob("map.*")) == []


def test_an_interruption_says_how_to_go_on(monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("hsizoo.cli.common.open_labelled", interrupt)
    assert main(["train", "indian_pines", "-o", "m"]) == 130
    assert "resume" in capsys.readouterr().err


def test_several_images_go_into_a_folder(cli, files):
    shutil.copy("cube.npy", "other.npy")
    results = json.loads(
        cli("predict", "cube.npy", "other.npy", "-m", "trained", "-o", "maps", "--json")
    )
    assert [row["map"] for row in results] == ["maps/cube.tif", "maps/other.tif"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict cube.npy -o map.tif", "with -m"),
        ("predict cube.npy -m dbaie_ip -o map.tif", "200 bands"),
        ("predict cube.npy -m dbaie_pi -o map.tif", "Unknown model"),
        ("predict cube.npy -m trained -o cube.npy", "is an input"),
        ("predict cube.npy cube.npy -m trained -o map.tif", "Give a folder"),
        ("predict cube.npy cube.npy -m trained -o maps/", "same name"),
        ("predict nothing.npy -m trained -o map.tif", "no file nothing.npy"),
        ("predict indian_pine -o map.tif", "Did you mean 'indian_pines'"),
        ("predict pavia_university -o map.tif", "Could not download PaviaU.mat"),
        ("predict botswana -o map.tif", "No weights ship for botswana"),
        ("predict cube.npy", "--out"),
        ("train cube.npy -o m", "no labels"),
        ("train cube.npy --labels labels.npy -o trained", "--overwrite"),
        ("train cube.npy --labels labels.npy -o m --train-size 0", "train_size must be"),
        ("train cube.npy --labels labels.npy -o m --train-size 1.0", "train_size must be"),
        ("train cube.npy --labels labels.npy -o m --train-size 10%", "--train-size"),
        ("info indian_pines --nodata 5", "takes no options"),
        ("train cube.npy --labels labels.npy -o m --epochs many", "--epochs"),
        ("evaluate cube.npy --labels labels.npy", "not probabilities"),
        ("evaluate nothing.tif --labels labels.npy", "no file"),
        ("predict cube.npy -m lab/crops -o map.tif", "write hf-hub:lab/crops"),
        ("list --import cube.npy", "before the command"),
        ("benchmark cube.npy --labels labels.npy -m dbaie,encoder=mine -o b", "--import FILE"),
        ("fly", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(cli, files, command, message):
    assert message in cli(*command.split(), fails=True)


def test_help_imports_nothing_heavy():
    code = (
        "import sys, hsizoo.cli; hsizoo.cli.main(['train', '--help'])\n"
        "hsizoo.cli.main(['--version'])\n"
        "assert not {'torch', 'numpy'} & set(sys.modules)"
    )
    out = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "--train-size" in out.stdout
    assert out.stdout.endswith(f"{__version__}\n")


def test_training_and_prediction_need_no_file_libraries():
    code = (
        "import sys\n"
        "for name in 'rasterio pymatreader pyogrio shapely pooch typer'.split():\n"
        "    sys.modules[name] = None\n"
        "import hsizoo as h\n"
        "scene = h.load_dataset('indian_pines')\n"
        "model = h.fit('dbaie_ip', scene, recipe=h.Recipe(max_steps=1))\n"
        "print(h.predict(model, scene.read()[:9, :8]).shape)"
    )
    out = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert out.stdout == "(9, 8)\n"
