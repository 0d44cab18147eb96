import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import make_arrays, same_weights

import hsizoo
from hsizoo import HSIZooError, Recipe, Scene, Split, run_benchmark
from hsizoo.benchmark import trial
from hsizoo.benchmark.protocols import Splitter, join_labels
from hsizoo.benchmark.tables import Tables

SHORT = Recipe(max_steps=25, batch_size=16)
ODD = {1: '=1+1 & "50%" $x_1$', 4: r"[a]|<b>\c", 300: "水"}


def run(models, scene, folder, **options):
    options = {"protocol": "count", "seeds": [0], "recipe": SHORT} | options
    return run_benchmark(models, {"farm": scene}, folder, **options)


@pytest.fixture
def fits(monkeypatch):
    """The starting point and the training pixels of each fit."""
    calls = []

    def fit(model, scene, train, **options):
        calls.append((model, train))
        return hsizoo.fit(model, scene, train, **options)

    monkeypatch.setattr(trial, "fit", fit)
    return calls


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("benchmark"), Scene(*make_arrays(), class_names=ODD)
    models = {"=cnn": "cnn2d", **{name: name for name in ("svm", "knn", "nearest_label")}}
    return folder, run(models, scene, folder, seeds=[0, 1])


def test_the_tables_hold_the_runs(done):
    folder, results = done
    assert [(r.seed, r.model) for r in results[3:5]] == [(0, "nearest_label"), (1, "=cnn")]
    assert all(result.accuracy["oa"] > 0.8 for result in results)
    with (folder / "farm-count.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["model"], row["figure"]): row for row in csv.DictReader(file)}
    found = [100 * r.accuracy["oa"] for r in results if r.model == "nearest_label"]
    row = rows["nearest_label", "OA"]
    assert [float(row["mean"]), float(row["spread"])] == pytest.approx(
        [np.mean(found), np.std(found)], abs=1e-4
    )
    assert float(rows["'=cnn", "Parameters"]["mean"]) == results[0].parameters
    assert all(("svm", f"{id_}. {name}") in rows for id_, name in ODD.items())
    for suffix, sign in ((".md", "±"), (".tex", r"$\pm$")):
        assert f"{np.mean(found):.2f} {sign} {np.std(found):.2f}" in (
            folder / f"farm-count{suffix}"
        ).read_text("utf-8")
    assert (folder / "farm-count.png").read_bytes().startswith(b"\x89PNG")


def test_class_names_are_inert(done):
    latex, markdown = ((done[0] / f"farm-count.{end}").read_text("utf-8") for end in ("tex", "md"))
    assert r'1. =1+1 \& "50\%" \$x\_1\$ &' in latex
    assert r"4. {[}a{]}\textbar{}\textless{}b\textgreater{}\textbackslash{}c &" in latex
    rows = markdown.split("\n\n")[2].splitlines()
    assert {row.count("|") for row in rows} == {6}
    assert not re.search(r"[<$\[]", markdown)


def test_a_model_that_misses_its_own_labels_is_marked(done):
    result = done[1][0]
    for accuracy, marked in ((1.0, False), (0.9, True)):
        assert ("†" in Tables([replace(result, train_accuracy=accuracy)], "").markdown()) == marked


def test_a_killed_benchmark_resumes_and_all_get_the_same_pixels(scene, tmp_path, fits, monkeypatch):
    models = ["cnn2d", "cnn2d,patch_size=7"]

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trial.StoredTrial, "_reference", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run([models[0], "knn", models[1]], scene, tmp_path)
    first = run(models, scene, tmp_path)
    assert [getattr(model, "patch_size", model) for model, _ in fits] == ["cnn2d", 7]
    assert np.array_equal(fits[0][1], fits[1][1])
    assert run(models, scene, tmp_path) == first
    assert run(["cnn2d,patch_size=9"], scene, tmp_path)[0].accuracy == first[0].accuracy
    assert len(fits) == 2


def test_a_stored_run_never_stands_in_for_another(scene, tmp_path, fits):
    run(["cnn2d"], scene, tmp_path)
    run(["cnn2d"], scene, tmp_path, epochs=1)
    run(["cnn2d"], Scene(scene.read() + 1, scene.labels), tmp_path)
    bad = replace(scene.source, bad_bands=np.arange(12) == 3)
    run(["cnn2d"], Scene(bad, scene.truth), tmp_path)
    run(["cnn2d"], scene, tmp_path, seeds=np.arange(2), repeat_under=0)
    assert len(fits) == 4


def test_no_model_is_tested_on_what_some_weights_were_trained_on(model, scene, split, tmp_path):
    results = run({"tuned": model, "knn": "knn"}, scene, tmp_path, seeds=[5])
    test = Splitter(scene, "count", None).split(5).test
    assert (test & split.train).any()
    assert [result.accuracy["pixels"] for result in results] == [(test & ~split.train).sum()] * 2


def test_kept_weights_are_those_of_fit(scene, tmp_path):
    run(["cnn2d"], scene, tmp_path, keep_weights=True)
    (config,) = tmp_path.rglob("config.json")
    train = hsizoo.split_labels(scene, 10, method="random").train
    assert same_weights(hsizoo.load_model(config), hsizoo.fit("cnn2d", scene, train, recipe=SHORT))


def test_the_protocols(indian_pines):
    paper, count, blocks = (
        Splitter(indian_pines, n, None).split(0) for n in ("paper", "count", "blocks")
    )
    assert (paper.train.sum(), paper.test.sum(), count.train.sum()) == (1025, 9224, 160)
    assert np.array_equal(blocks.test, hsizoo.split_labels(indian_pines, 0.1, buffer=12).test)


def test_references_with_one_label_per_class(scene, tmp_path):
    results = run(["svm", "knn"], scene, tmp_path, train_size=1)
    assert all(result.accuracy["oa"] > 0.9 for result in results)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["ssfft"], {}, "Did you mean 'ssftt'"),
        (["dbaie,patch=5"], {}, "Did you mean 'patch_size'"),
        (["dbaie,5"], {}, "name=value"),
        (["knn", "knn"], {}, "name of its own"),
        (["knn"], {"protocol": "block"}, "Did you mean 'blocks'"),
        (["knn"], {"train_size": 0.1}, "whole number"),
        (["knn"], {"seeds": [1, 1]}, "only once"),
        (["knn"], {"protocol": Split(*np.ones((2, 30, 42), bool))}, "both training and testing"),
    ],
)
def test_mistakes_are_found_before_any_run(scene, tmp_path, models, options, message):
    with pytest.raises(HSIZooError, match=message):
        run(["cnn2d", *models], scene, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_a_users_file_is_not_replaced(scene, tmp_path):
    (tmp_path / "farm-count.md").write_text("notes")
    with pytest.raises(HSIZooError, match="not a benchmark's"):
        run(["knn"], scene, tmp_path)


def test_ones_own_model_on_given_maps_from_the_command_line(cli, tmp_path):
    cube, labels = make_arrays()
    rows = np.arange(30)[:, None]
    np.savez(tmp_path / "maps.npz", train=labels * (rows < 5), test=labels * (rows >= 20))
    np.save(tmp_path / "cube.npy", cube)
    (tmp_path / "mine.py").write_text(
        "import hsizoo\n"
        "@hsizoo.register_model('centre')\n"
        "class Centre(hsizoo.PatchModel):\n"
        "    def __init__(self, in_chans, num_classes):\n"
        "        super().__init__(in_chans, num_classes, 1)\n"
        "        self.num_features = in_chans\n"
        "        self.reset_classifier(num_classes)\n"
        "    def forward_windows(self, x):\n"
        "        return x.flatten(1)\n"
    )
    given = "--labels maps.npz --label-field train --test-labels maps.npz --test-field test"
    command = f"--import mine.py benchmark cube.npy {given} -m centre -m knn --seeds 1 -o out"
    assert re.search(r"\nknn +100.00", cli(*command.split()))
    results = json.loads(cli(*command.split(), "--json"))
    assert [(r["model"], r["accuracy"]["pixels"]) for r in results] == [
        ("centre", 420),
        ("knn", 420),
    ]
    assert "no --protocol" in cli(*command.split(), "--protocol", "count", fails=True)


def test_given_maps_must_agree_on_their_classes(scene):
    test = Scene(scene.read(), scene.labels, class_names={1: "Corn"}).truth
    with pytest.raises(HSIZooError, match="'Wheat' in one"):
        join_labels(scene, test)


def test_scalemix_weights_leave_all_pixels_to_test_and_say_when_they_are_withheld(
    indian_pines, tmp_path
):
    trained = hsizoo.fit("scalemix", indian_pines, indian_pines.labels > 14, recipe=SHORT)
    results = run({"base": "scalemix_base", "mine": trained}, indian_pines, tmp_path)
    assert [result.accuracy["pixels"] for result in results] == [10_249 - 160] * 2
    assert "base was pretrained on this scene" in (tmp_path / "farm-count.md").read_text("utf-8")


def test_a_test_class_that_training_lacks_is_named(cli, caplog, tmp_path):
    np.save("cube.npy", make_arrays()[0])
    (tmp_path / "train.csv").write_text("row,column,class\n2,2,Wheat\n2,40,Woods\n")
    (tmp_path / "test.csv").write_text("row,column,class\n5,2,Wheat\n5,40,woods\n")
    words = "cube.npy --labels train.csv --test-labels test.csv -m nearest_label --seeds 1 -o out"
    assert "50.00" in cli("benchmark", *words.split())
    assert "no class 'woods'" in caplog.text
