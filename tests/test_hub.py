"""Pushing and loading with the real client, against a stand-in on loopback."""

import json
import multiprocessing
import os
import textwrap
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from fake_hub import TOKEN, Hub, Repository
from helpers import ROOT, examples, same_weights
from rasters import write_fields, write_flight

import hsizoo
from hsizoo import HSIZooError, load_model, push_to_hub, save_model
from hsizoo.cli import main

pytestmark = pytest.mark.xdist_group("hub")

FILES = ["README.md", "config.json", "model.safetensors"]


@pytest.fixture(scope="module")
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def call(folder, token, offline, function, *arguments, **options):
    from huggingface_hub import constants

    assert constants.ENDPOINT.startswith("http://127.0.0.1:")
    constants.HF_HUB_OFFLINE = offline
    os.chdir(folder)
    os.environ["HF_TOKEN"] = token
    return function(*arguments, **options)


@pytest.fixture(scope="module")
def process(hub, tmp_path_factory):
    """The client reads its endpoint when it is imported, so it runs in a process of its own."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            patch.delenv(name)
        settings = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path_factory.mktemp("home"))}
        switches = ("HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_PROGRESS_BARS")
        for name, value in (settings | dict.fromkeys(switches, "1") | {"no_proxy": "*"}).items():
            patch.setenv(name, value)
        pool.submit(int).result()
    with pool:
        yield pool


@pytest.fixture
def user(process, tmp_path):
    """Call a function as a user of the stand-in."""

    def run(function, *arguments, token=TOKEN, offline=False, **options):
        return process.submit(
            call, tmp_path, token, offline, function, *arguments, **options
        ).result()

    return run


def command(line):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        return main(line.split()), out.getvalue(), err.getvalue()


def through_timm(name):
    import timm

    import hsizoo.models  # noqa: F401

    return timm.create_model(name, pretrained=True)


@pytest.fixture
def folder(model, tmp_path):
    save_model(model, tmp_path / "model")
    return tmp_path / "model"


def test_a_model_comes_back_by_any_revision_and_offline(hub, user, model, folder):
    assert user(push_to_hub, folder, "lab/crops") == f"{hub.url}/lab/crops"
    repository = hub.repositories["lab/crops"]
    first = repository.head
    assert (repository.private, sorted(repository.files)) == (True, FILES)
    loaded = user(load_model, "hf-hub:lab/crops")
    assert same_weights(loaded, model)
    assert (loaded.name, loaded.classes) == ("hf-hub:lab/crops", model.classes)
    assert same_weights(user(through_timm, "hf-hub:lab/crops"), model)

    user(push_to_hub, "cnn3d_ip", "lab/crops")
    assert user(load_model, "hf-hub:lab/crops").architecture == "cnn3d"
    assert same_weights(user(hsizoo.create_model, f"hf-hub:lab/crops@{first}"), model)
    hub.requests.clear()
    assert user(load_model, "hf-hub:lab/crops", offline=True).architecture == "cnn3d"
    assert hub.requests == []


def test_the_guide_runs_and_nothing_of_the_site_is_uploaded(hub, user, tmp_path):
    write_flight(tmp_path / "flight.img")
    write_fields(tmp_path / "fields.gpkg")
    train = f"train {tmp_path}/flight.hdr --labels {tmp_path}/fields.gpkg -o {tmp_path}/model"
    assert user(command, f"{train} --epochs 2")[0] == 0
    (tmp_path / "model" / "README.md").write_text(f"Notes on {tmp_path}")
    said = ""
    for language, example in examples(ROOT / "docs" / "sharing.md", "Hub"):
        if language == "python":
            user(exec, example, {})
        elif example.startswith("hsizoo"):
            status, out, err = user(command, example.removeprefix("hsizoo"))
            assert status == 0, err
            said += out + err
    reference = textwrap.dedent(push_to_hub.__doc__.split("```")[1].removeprefix("python"))
    user(exec, f"from hsizoo import *{reference}", {})
    files = hub.repositories["my-lab/crops"].files
    assert sorted(files) == FILES
    assert (tmp_path / "map.tif").exists()
    assert TOKEN not in said
    for secret in (TOKEN, str(tmp_path), "400000,", "5800000", "32633", "UTM", "license:"):
        assert [name for name, content in files.items() if secret.encode() in content] == [], secret
    card = files["README.md"].decode()
    for fact in ('"hf-hub:my-lab/crops"', "HySpex", "410.25", "| Wheat |", "polygons", "| SVM |"):
        assert fact in card


def test_visibility_is_never_widened_unasked(hub, user, folder):
    assert user(command, "push model lab/open --public")[:2] == (0, f"{hub.url}/lab/open\n")
    assert not hub.repositories["lab/open"].private
    assert user(load_model, "hf-hub:lab/open", token="").num_classes == 3
    with pytest.raises(HSIZooError, match="is public"):
        user(push_to_hub, folder, "lab/open")
    assert len(hub.repositories["lab/open"].commits) == 1


def test_one_command_publishes_every_preset(hub, user):
    status, out, _ = user(command, "push --presets zoo --json")
    names = [f"zoo/{name}" for name in hsizoo.list_models(pretrained=True)]
    assert (status, list(json.loads(out))) == (0, names)
    assert all(hub.repositories[name].private for name in names)
    assert b"Paolo Gamba" in hub.repositories["zoo/dbaie_pu"].files["README.md"]
    assert same_weights(user(load_model, "hf-hub:zoo/dbaie_ip"), load_model("dbaie_ip"))


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("push model lab/new", {"token": ""}, "takes a Hugging Face token"),
        ("push model lab/new", {"token": "hf_wrong"}, "refused to your token"),
        ("push model lab/new", {"offline": True}, "HF_HUB_OFFLINE"),
        ("push model new", {}, "org/name"),
        ("push model", {}, "Give a model and a repository"),
        ("predict cube.npy -o m.tif -m hf-hub:lab/nothing", {}, "does not exist"),
        ("predict cube.npy -o m.tif -m hf-hub:lab/hidden", {"token": ""}, "private. Log in"),
        ("predict cube.npy -o m.tif -m hf-hub:lab/hidden@v9", {}, "revision"),
        ("predict cube.npy -o m.tif -m hf-hub:lab/unseen", {"offline": True}, "not in the cache"),
        ("predict cube.npy -o m.tif -m hf-hub:a/b/c", {}, "not a repository's name"),
        ("train cube.npy --labels l.npy -o m -m hf-hub:lab/hidden", {}, "not an hsizoo model"),
        ("export hf-hub:lab/resnet -o m.onnx", {}, "lab/resnet holds a model that was not saved"),
        ("benchmark cube.npy --labels l.npy -o m -m hf-hub:lab/newer", {}, "format 2"),
    ],
)
def test_each_failure_gets_one_line(hub, user, folder, scene, line, options, message):
    np.save(folder.parent / "cube.npy", scene.read())
    np.save(folder.parent / "l.npy", scene.labels)
    for name, config in (("hidden", None), ("resnet", {}), ("newer", {"format_version": 2})):
        files = {"config.json": json.dumps({"hsizoo": config} if config else {}).encode()}
        hub.repositories[f"lab/{name}"] = repository = Repository(True)
        repository.commit({"model.safetensors": b"large"} | ({} if config is None else files))
    hub.requests.clear()
    status, out, err = user(command, line, **options)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert "hf_" not in err
    assert str(Path(folder).parents[1]) not in err
    assert "lab/new" not in hub.repositories
    assert not any(request.endswith("safetensors") for request in hub.requests)


@pytest.mark.parametrize("path", ["/home/me/stem.pt", r"C:\Users\me", ["~/stem.pt"]])
def test_a_path_among_a_models_arguments_is_not_pushed(user, path):
    model = load_model("cnn3d_ip")
    model.model_args["stem"] = path
    with pytest.raises(HSIZooError, match="stem holds a local path"):
        user(push_to_hub, model, "lab/new")
