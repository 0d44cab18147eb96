"""The analyst's job through the command line: a cube and polygons in, a map out."""

import html
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import markdown
import numpy as np
import pytest
import rasterio
from helpers import make_arrays, same_weights
from rasters import (
    AWKWARD_NAMES,
    CUBE,
    LABELS,
    MAP_INFO,
    TRANSFORM,
    WAVELENGTHS,
    box,
    listed,
    write_envi,
    write_fields,
    write_flight,
    write_tiff,
    write_vector,
)

import hsizoo
from hsizoo.cli import main
from hsizoo.data.source import Source
from hsizoo.evaluation.protocol import Protocol

GUIDE = Path(__file__).parents[1] / "docs" / "own-scene.md"
TRAIN = ("train", "flight.hdr", "--labels", "fields.gpkg", "-o", "model")


@pytest.fixture
def flight(tmp_path):
    write_flight(tmp_path / "flight.img")
    write_fields(tmp_path / "fields.gpkg")


def report():
    return json.loads(Path("model/report.json").read_text("utf-8"))


def test_the_guide_runs_as_written(cli, flight, monkeypatch):
    monkeypatch.setattr(hsizoo.HSIModel, "recipe", hsizoo.Recipe(pace=3, batch_size=32))
    Path("other_flights").mkdir()
    write_flight(Path("other_flights/june.img"), make_arrays(seed=1)[0])
    write_vector(
        Path("check.gpkg"), [box(12, 4, 16, 10), box(12, 32, 16, 38)], crop=["Wheat", "Woods"]
    )
    outputs = []
    for language, block in re.findall(r"(?s)```(sh|python)\n(.*?)```", GUIDE.read_text("utf-8")):
        if language == "python":
            exec(block, {})
            continue
        for line in block.splitlines():
            words = [
                str(path)
                for word in shlex.split(line)
                for path in (Path().glob(word) if "*" in word else [word])
            ]
            outputs.append((words[1], cli(*words[1:])))
    assert "OA 100.00%" in dict(outputs)["evaluate"]
    assert sorted(path.name for path in Path("model").iterdir()) == [
        "README.md", "config.json", "confusion.png", "map.png", "map.tif", "map.tif.aux.xml",
        "model.safetensors", "report.json",
    ]  # fmt: skip
    assert (report()["pixels"], report()["untested"]) == (3 * 30, [])
    assert list(report()["references"]) == ["SVM", "Nearest training label"]
    assert report()["oa"] > 0.9
    assert len(hsizoo.load_model("model").trained_on[-1].points) == 6 * 30
    for name in ("flight", "june"):
        with rasterio.open(f"maps/{name}.tif") as map_:
            assert map_.transform == TRANSFORM
            assert map_.read(1)[15, [5, 20, 40]].tolist() == [2, 1, 3]


def test_awkward_names_come_out_unchanged_and_inert(cli, flight):
    Path("fields.gpkg").unlink()
    write_fields(Path("fields.gpkg"), AWKWARD_NAMES)
    shown = cli("info", *TRAIN[1:4], "--quicklook", "look.png"), cli(*TRAIN, "--epochs", 1)
    card = markdown.markdown(Path("model/README.md").read_text("utf-8"), extensions=["tables"])
    cells = [html.unescape(cell) for cell in re.findall(r"<td>([^<]*)</td>", card)]
    for name in AWKWARD_NAMES:
        assert all(name in text for text in shown)
        assert name in cells
    assert list(hsizoo.load_scene("flight.hdr", "model/map.tif").classes.names) == sorted(
        AWKWARD_NAMES
    )


def test_control_characters_never_reach_the_terminal(cli, flight):
    Path("l.csv").write_text("row,col,class\n1,1,a\x1b[2Jb\n")
    assert "a\\x1b[2Jb" in cli("info", "flight.hdr", "--labels", "l.csv")


def test_a_narrow_output_encoding_is_no_error(cli, flight, monkeypatch):
    Path("l.csv").write_text("row,col,class\n1,1,小麦\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["info", "flight.hdr", "--labels", "l.csv"]) == 0
    assert rb"\u5c0f\u9ea6" in sys.stdout.buffer.getvalue()


def test_a_class_with_one_pixel_trains_and_is_named_as_untested(cli, flight):
    shapes = [box(3, 4, 8, 10), box(22, 4, 27, 10), box(15, 35, 16, 36)]
    write_vector(Path("few.gpkg"), shapes, crop=["Wheat", "Wheat", "Woods"])
    out = cli("train", "flight.hdr", "--labels", "few.gpkg", "-o", "model", "--epochs", 1)
    assert "Not tested, for lack of pixels: Woods." in out
    assert hsizoo.load_model("model").class_names == {1: "Wheat", 2: "Woods"}


def test_with_nothing_to_hold_out_there_is_a_model_but_no_figure(cli, flight, caplog):
    write_vector(Path("few.gpkg"), [box(3, 4, 8, 10), box(3, 33, 8, 38)], crop=["Wheat", "Woods"])
    assert cli("train", "flight.hdr", "--labels", "few.gpkg", "-o", "model", "--epochs", 1) == ""
    assert "Accuracy cannot be estimated" in caplog.text
    assert (report(), hsizoo.load_model("model").accuracy) == ({"oa": None}, None)


def test_a_map_is_not_scored_on_its_own_training_polygons(cli, flight):
    cli(*TRAIN, "--epochs", 1)
    assert "trained on all" in cli(
        "evaluate", "model/map.tif", "--labels", "fields.gpkg", fails=True
    )


def test_a_map_that_a_gis_has_clipped_still_leaves_out_its_training_pixels(cli, flight):
    cli(*TRAIN, "--epochs", 1)
    with rasterio.open("model/map.tif") as whole:
        values, tags = whole.read(1)[2:, 3:], whole.tags()
    moved = TRANSFORM @ rasterio.Affine.translation(3, 2)
    write_tiff("clip.tif", values, lambda file: file.update_tags(**tags), transform=moved)
    write_vector(Path("check.gpkg"), [box(3, 4, 10, 10)], crop=["Wheat"])
    cli("predict", "flight.hdr", "-m", "model", "-o", "map.npy")
    for name in ("clip.tif", "map.npy"):
        scored = json.loads(cli("evaluate", name, "--labels", "check.gpkg", "--json"))
        assert (scored["pixels"], scored["left_out"]) == (12, 30)


def test_names_are_not_joined_with_bare_ids(cli, flight):
    write_tiff("gt.tif", LABELS.astype("uint16"))
    assert "only names" in cli(*TRAIN, "flight.img", "--labels", "gt.tif", fails=True)


def test_ground_that_one_flight_trains_on_is_not_tested_in_another(flight, tmp_path):
    moved = TRANSFORM @ rasterio.Affine.translation(0, 2)
    cubes = (
        tmp_path / "flight.hdr",
        write_tiff(tmp_path / "later.tif", CUBE[2:] + 9, transform=moved),
    )
    scenes = [hsizoo.load_scene(cube, tmp_path / "fields.gpkg") for cube in cubes]
    scenes[1] = scenes[1].with_labels(
        scenes[1].truth.only(np.arange(28)[:, None] + np.zeros(42) > 10)
    )
    for seed in range(4):
        first, second = Protocol(None, "polygons", seed)._splits(scenes)
        assert not (first.train[2:] & second.test).any()
        assert not (first.test[2:] & second.train).any()


def test_several_flights_share_one_label_file(cli, flight):
    write_flight(Path("june.img"), make_arrays(seed=1)[0])
    cli(*TRAIN[:2], "june.hdr", *TRAIN[2:], "--epochs", 1)
    assert report()["pixels"] == 2 * 3 * 30
    assert sum(not record.pretraining for record in hsizoo.load_model("model").trained_on) == 2


def test_the_same_command_resumes_after_ctrl_c(cli, flight, monkeypatch, caplog):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    cli(*TRAIN[:-1], "whole", "--epochs", 2)
    with monkeypatch.context() as patch:
        patch.setattr("hsizoo.evaluation.folder.save_map_picture", interrupt)
        assert main([*TRAIN, "--epochs", "2"]) == 130
    assert [path.name for path in Path("model").iterdir()] == [".unfinished"]
    cli(*TRAIN, "--epochs", 2)
    assert "Resuming" in caplog.text
    assert same_weights(hsizoo.load_model("model"), hsizoo.load_model("whole"))


def test_training_never_replaces_an_input(cli, flight):
    cli(*TRAIN, "--epochs", 1)
    again = ("train", "flight.hdr", "--labels", "model/map.tif", "-o", "model", "--overwrite")
    assert "is an input" in cli(*again, fails=True)


def test_training_on_a_huge_cube_reads_only_a_small_part(cli, monkeypatch):
    class Endless:
        shape, dtype, pixels_read = (3000, 3000, 12), CUBE.dtype, 0

        def __getitem__(self, tile):
            rows, cols = (np.arange(span.start, span.stop) for span in tile)
            self.pixels_read += len(rows) * len(cols)
            return CUBE[rows[:, None] % 30, cols % 42]

    labels = np.zeros((3000, 3000), np.uint16)
    for top, left in ((0, 0), (1500, 2100), (2970, 42)):
        labels[top : top + 30, left : left + 42] = LABELS
    scene = hsizoo.Scene(Source(cube := Endless()), labels)
    monkeypatch.setattr("hsizoo.cli.common.open_scene", lambda *_, **__: scene)
    monkeypatch.setattr("hsizoo.evaluation.folder._MAP_SIDE", 30)
    monkeypatch.setattr(hsizoo.HSIModel, "recipe", hsizoo.Recipe(max_steps=1))
    cli("train", "endless.img", "-m", "dbaie_ip", "-o", "model")
    assert cube.pixels_read < 150_000
    assert hsizoo.load_scene("model/map.tif").shape == (30, 30, 1)


def test_info_shows_what_was_inferred_without_torch(tmp_path):
    cube = CUBE.copy()
    cube[..., 2:5] = -1
    extra = "data ignore value = -1", "reflectance scale factor = 10000", MAP_INFO
    write_envi(tmp_path / "x.img", cube, listed("wavelength", WAVELENGTHS / 1000), *extra)
    write_fields(tmp_path / "fields.gpkg")
    code = (
        "import sys, hsizoo.cli\n"
        "hsizoo.cli.main('info x.hdr --labels fields.gpkg --quicklook look.png'.split())\n"
        "assert 'torch' not in sys.modules"
    )
    out = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    for words in (
        "30 rows x 42 columns x 12 bands",
        "400.25 to 510.25 nm",
        "converted from µm",
        "x 0.0001",
        "-1 as declared",
        "3-5, counted from 1",
        "EPSG:32633",
        "60  Wheat",
        "in the field crop",
    ):
        assert words in out
    assert (tmp_path / "look.png").stat().st_size > 10_000
