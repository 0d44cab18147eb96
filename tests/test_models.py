"""The contract that every registered model keeps, and the factory."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from helpers import ONE_STEP, same_weights
from torch import nn
from torch.testing import assert_close

import hsizoo
from hsizoo import HSIZooError, create_model, list_models, load_model, save_model
from hsizoo.data.statistics import BandStatistics
from hsizoo.models import Whitening

MODELS, PRESETS = list_models(), list_models(pretrained=True)
STORED_LOGITS = Path(__file__).with_name("preset_logits.json")


def windows(model, count):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(count, *model.pretrained_cfg["input_size"], generator=generator)


def centre(output):
    """A dense model's output at the middle pixel, which is what a patch model gives."""
    return output if output.ndim == 2 else output[..., output.shape[2] // 2, output.shape[3] // 2]


def preset_logits(name):
    """For a window of waves round the mean of the preset's training data."""
    model = load_model(name)
    shape = model.pretrained_cfg["input_size"]
    waves = (0.002 * torch.arange(np.prod(shape))).sin().view(1, *shape)
    x = model.preprocess.mean[:, None, None] + 0.1 * model.preprocess.std[:, None, None] * waves
    return centre(model(x))[0].tolist()


@pytest.mark.parametrize("name", MODELS)
class TestContract:
    @pytest.mark.parametrize(("bands", "batch"), [(48, 1), (103, 3)])
    def test_shapes(self, name, bands, batch):
        model = create_model(name, in_chans=bands, num_classes=5).eval()
        x = windows(model, batch)
        features = model.forward_features(x)
        assert centre(model(x)).shape == (batch, 5)
        assert_close(model.forward_head(features), model(x))
        pre_logits = model.forward_head(features, pre_logits=True)
        assert centre(pre_logits).shape == (batch, model.num_features)
        model.reset_classifier(0)
        assert centre(model(x)).shape == (batch, model.num_features)
        model.reset_classifier(2)
        assert centre(model(x)).shape == (batch, 2)

    def test_every_parameter_gets_a_gradient(self, name):
        torch.manual_seed(0)
        model = create_model(name, in_chans=48, num_classes=4)
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(2):  # gates that start at zero open in the first step
            optimizer.zero_grad()
            logits = centre(model(windows(model, 8)))
            nn.functional.cross_entropy(logits, torch.arange(8) % 4).backward()
            optimizer.step()
        assert [key for key, p in model.named_parameters() if not p.grad.any()] == []

    def test_saving_and_loading_changes_nothing(self, name, tmp_path):
        model = create_model(name, pretrained=name in PRESETS).eval()
        save_model(model, tmp_path)
        x = windows(model, 2)
        assert torch.equal(load_model(tmp_path)(x), model(x))

    def test_it_runs_under_autocast_in_either_mode(self, name):
        model = create_model(name, in_chans=12, num_classes=3)
        for training in (True, False):
            with torch.autocast("cpu", torch.bfloat16), torch.inference_mode(not training):
                assert model.train(training)(windows(model, 2)).isfinite().all()

    def test_all_tensors_follow_the_device(self, name):
        model = create_model(name, in_chans=48).to("meta")
        assert model(windows(model, 2).to("meta")).is_meta


@pytest.mark.parametrize("name", PRESETS)
def test_presets_match_their_stored_logits(name):
    assert preset_logits(name) == pytest.approx(
        json.loads(STORED_LOGITS.read_text())[name], abs=1e-3
    )


def test_listing():
    assert list_models("dbaie*") == ["dbaie", "dbaie_ip", "dbaie_pu"]
    assert list_models("dbaie*", pretrained=True) == ["dbaie_ip", "dbaie_pu"]
    assert list_models("resnet*") == []


def test_the_default_is_dbaie_for_indian_pines():
    model = create_model(pretrained=True)
    assert (model.name, model.in_chans, model.class_names[9]) == ("dbaie_ip", 200, "Oats")
    assert (model.patch_size, model.model_args["num_tokens"], model.training) == (7, 32, False)
    blank = create_model("dbaie_pu")
    assert (blank.in_chans, blank.num_classes, blank.classes, blank.trained_on) == (
        103,
        9,
        None,
        [],
    )


def test_timm_loads_presets_and_folders(model, tmp_path):
    preset = timm.create_model("dbaie_ip", pretrained=True)
    assert same_weights(preset, load_model("dbaie_ip"))
    assert len(preset.trained_on[0].points) == 1025
    assert timm.create_model("dbaie", in_chans=9).in_chans == 9
    assert "dbaie_pu" in timm.list_models("dbaie*", pretrained=True)
    save_model(model, tmp_path)
    assert same_weights(timm.create_model(f"local-dir:{tmp_path}"), model)
    assert same_weights(create_model(str(tmp_path)), model)


def test_other_counts_reset_only_what_depends_on_them(caplog):
    old = load_model("dbaie_ip")
    new = create_model("dbaie_ip", pretrained=True, in_chans=103, num_classes=9)
    assert same_weights(new.encoder, old.encoder)
    assert same_weights(new.attention, old.attention)
    assert new(windows(new, 1)).shape == (1, 9)
    assert new.classes is None
    assert len(new.trained_on) == 1
    assert len(caplog.messages) == 1
    assert same_weights(create_model(pretrained=True, in_chans=200, num_classes=16), old)
    assert create_model(pretrained=True, drop_rate=0.3).class_ids == old.class_ids


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "dbaie_pi"}, "Unknown model 'dbaie_pi'. Did you mean"),
        ({"name": "resnet18"}, "Unknown model"),
        ({"name": "dbaie", "pretrained": True}, "has no weights.*dbaie_ip"),
        ({"name": "no/such/folder"}, "no model folder"),
        ({"name": "dbaie", "num_token": 3}, "Did you mean 'num_tokens'"),
        ({"name": "dbaie", "in_chans": 0}, "in_chans must be"),
        ({"name": "dbaie", "num_heads": 5}, "multiple of num_heads"),
        ({"pretrained": True, "num_tokens": 8}, "do not fit"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    with pytest.raises(HSIZooError, match=message) as caught:
        create_model(**arguments)
    assert "\n" not in str(caught.value)


def test_a_wrong_window_shape_names_the_right_one():
    with pytest.raises(HSIZooError, match=r"\(N, 200 bands, 7, 7\), not \(1, 103, 7, 7\)"):
        create_model()(torch.zeros(1, 103, 7, 7))


def test_a_model_of_ones_own_runs_through_the_whole_api(scene, tmp_path):
    @hsizoo.register_model("own_mlp")
    class OwnMLP(hsizoo.PatchModel):
        def __init__(self, in_chans, num_classes, patch_size=4):
            super().__init__(in_chans, num_classes, patch_size)
            self.hidden = nn.Linear(in_chans, 16)
            self.num_features = 16
            self.reset_classifier(num_classes)

        def forward_windows(self, x):
            return self.hidden(x[:, :, 2, 2]).relu()

    assert "own_mlp" in list_models()
    save_model(hsizoo.fit("own_mlp", scene, epochs=10), tmp_path)
    assert hsizoo.evaluate(hsizoo.predict(tmp_path, scene), scene).oa > 0.99
    assert hsizoo.fit(OwnMLP(5, 2, 6), scene, recipe=ONE_STEP).patch_size == 6
    for name in ("dbaie", "dbaie_ip", "resnet18"):
        with pytest.raises(HSIZooError, match="taken"):
            hsizoo.register_model(name)(OwnMLP)


def test_whitening_is_free_of_units_and_ignores_dead_bands(scene):
    def whitened(cube):
        module = Whitening(cube.shape[2])
        module.fit(BandStatistics.of([hsizoo.Scene(cube)]))
        return module(torch.from_numpy(cube))

    cube = scene.read()
    plain = whitened(cube)
    assert_close(whitened(cube * 1e-4 + 1), plain, atol=1e-3, rtol=0)
    padded = whitened(np.dstack([cube, np.full_like(cube[..., 0], np.nan), cube[..., 0] * 0 + 7]))
    assert_close(padded[..., :-2], plain, atol=1e-4, rtol=0)
    assert not padded[..., -2:].any()


if __name__ == "__main__":  # after `make weights`
    stored = {name: [round(logit, 5) for logit in preset_logits(name)] for name in PRESETS}
    lines = ",\n".join(f'  "{name}": {logits}' for name, logits in stored.items())
    STORED_LOGITS.write_text(f"{{\n{lines}\n}}\n")
