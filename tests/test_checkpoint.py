import json
import os

import numpy as np
import pytest
import safetensors.torch
from helpers import NAMES, same_weights

from hsizoo import HSIZooError, create_model, load_model, save_model
from hsizoo.atomic import staged


@pytest.fixture
def folder(model, tmp_path):
    save_model(model, tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_everything_comes_back(model, folder):
    loaded = load_model(folder)
    assert sorted(contents(folder)) == ["README.md", "config.json", "model.safetensors"]
    assert json.loads((folder / "config.json").read_text())["hsizoo"]["format_version"] == 1
    assert same_weights(loaded, model)
    assert (loaded.name, loaded.class_names, loaded.history) == ("model", NAMES, model.history)
    assert loaded.classes == model.classes
    np.testing.assert_array_equal(loaded.wavelengths, model.wavelengths)
    np.testing.assert_array_equal(loaded.trained_on[0].points, model.trained_on[0].points)


def test_the_weights_file_is_a_plain_state_dict(model, folder):
    state = safetensors.torch.load_file(folder / "model.safetensors")
    assert state.keys() == model.state_dict().keys()


def test_empty_slots_and_numpy_arguments_are_saved(tmp_path):
    save_model(create_model("dbaie", in_chans=np.int64(9), attention=None), tmp_path)
    assert load_model(tmp_path).attention is None


def flip_last_byte(data):
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:1000], "damaged.*checksum"),
        ("model.safetensors", flip_last_byte, "damaged.*checksum"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("config.json", None, "has no config.json"),
        ("config.json", lambda data: data[:50], "damaged"),
        ("config.json", lambda data: b"\xff\x00\xfe", "damaged"),
        ("config.json", lambda data: b"7", "damaged"),
        ("config.json", lambda data: b"{}", "not saved by hsizoo"),
        ("config.json", (b'"model_args"', b'"args"'), "lacks 'model_args'"),
        ("config.json", (b'"format_version": 1', b'"format_version": 2'), "format 2.*Upgrade"),
        ("config.json", (b'"dbaie"', b'"other"'), "'other', which is not registered"),
        ("config.json", (b'"dim": 64', b'"dim": 32'), "disagree about"),
        ("config.json", (b'"dim": 64', b'"dim": 640000'), "far larger than its weights"),
        ("config.json", (b'"in_chans": 12', b'"in_chans": 1200000'), "far larger"),
        ("config.json", (b'"depth": 5', b'"depth": 5000000000'), "far larger"),
        ("config.json", (b'"num_classes": 3', b'"num_classes": 3000000000'), "far larger"),
        ("config.json", (b'"dim": 64', b'"dim": 6' + 30 * b"4"), "Cannot build"),
        ("config.json", (b'"patch_size": 7', b'"patch_size": 7001'), "at most 64"),
        ("config.json", (b'"id": 1,', b'"id": 9,'), "ascending id"),
    ],
)
def test_damage_gets_one_line(folder, name, damage, message):
    path = folder / name
    if damage is None:
        path.unlink()
    else:
        data = path.read_bytes()
        path.write_bytes(damage(data) if callable(damage) else data.replace(*damage))
    with pytest.raises(HSIZooError, match=message) as caught:
        load_model(folder)
    assert "\n" not in str(caught.value)


def test_a_config_whose_trial_run_would_be_huge_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    config["model_args"] |= {"patch_size": 63, "num_tokens": 30_000, "encoder": None}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(HSIZooError, match="far larger"):
        load_model(folder)


def test_the_largest_window_loads(tmp_path):
    save_model(create_model("dbaie", in_chans=425, patch_size=63), tmp_path)
    assert load_model(tmp_path).patch_size == 63


def test_an_earlier_model_is_replaced_only_on_request(folder):
    (folder / "notes.txt").write_text("mine")
    other = create_model("dbaie", in_chans=3)
    with pytest.raises(HSIZooError, match="already holds a model"):
        save_model(other, folder)
    save_model(other, folder, overwrite=True)
    assert same_weights(load_model(folder), other)
    assert (folder / "notes.txt").read_text() == "mine"


def test_somebody_elses_readme_is_never_replaced(model, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(HSIZooError, match="no model"):
        save_model(model, tmp_path, overwrite=True)
    assert contents(tmp_path) == {"README.md": b"mine"}


@pytest.mark.parametrize("failing_call", range(3))
def test_an_interrupted_save_leaves_the_earlier_model_whole(folder, monkeypatch, failing_call):
    before, calls, replace = contents(folder), iter(range(3)), os.replace

    def interrupt(source, target):
        if next(calls) == failing_call:
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(create_model("dbaie", in_chans=3), folder, overwrite=True)
    assert contents(folder) == before


def test_staged_files_get_the_usual_permissions(tmp_path):
    (tmp_path / "plain").write_text("")
    with staged(tmp_path) as scratch:
        (scratch / "staged").write_text("")
    assert (tmp_path / "staged").stat().st_mode == (tmp_path / "plain").stat().st_mode
