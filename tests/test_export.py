import json

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ONE_STEP, ROOT, architectures, examples, make_scene
from numpy.testing import assert_allclose

from hsizoo import HSIZooError, PatchModel, create_model, export_model, fit, predict


@pytest.mark.parametrize("name", architectures())
def test_onnxruntime_gives_the_models_logits(name, tmp_path):
    scene = make_scene(bands=13)
    model = fit(name, scene, recipe=ONE_STEP)
    if not isinstance(model, PatchModel):  # so that all of its views count
        torch.nn.init.normal_(model.head.first.weight, std=0.1)
    path = export_model(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(path)
    cube = scene.read()
    cube[0, :2], cube[1, 0] = np.nan, 0
    image = torch.from_numpy(cube).permute(2, 0, 1)
    for batch, size in ((1, (30, 21)), (5, (3, 8))):
        rows, cols = (model.patch_size,) * 2 if isinstance(model, PatchModel) else size
        x = torch.stack([image[:, :rows, left : left + cols] for left in range(batch)])
        (logits,), expected = session.run(["logits"], {"spectra": x.numpy()}), model(x).detach()
        assert expected[..., -1].isfinite().all()
        assert_allclose(logits, expected, atol=1e-4, rtol=1e-4)
    stored = session.get_modelmeta().custom_metadata_map
    assert json.loads(stored["classes"]) == model.classes.rows()
    assert json.loads(stored["wavelengths"]) == scene.wavelengths.tolist()
    assert str(ROOT).encode() not in path.read_bytes()


def test_the_guide_gives_the_class_that_predict_does(cli, indian_pines):
    names = {}
    for language, example in examples(ROOT / "docs" / "sharing.md", "ONNX"):
        exec(example, names) if language == "python" else cli(*example.split()[1:])
    assert names["found"]["id"] == predict("ssftt_ip", indian_pines)[70, 70]
    assert "--overwrite" in cli("export", "ssftt_ip", "-o", "ssftt.onnx", fails=True)


class Looping(PatchModel):
    def __init__(self, in_chans, num_classes):
        super().__init__(in_chans, num_classes, patch_size=1)
        self.num_features = in_chans
        self.reset_classifier(num_classes)

    def forward_windows(self, x):
        return torch.stack([window.flatten() for window in x])


def test_mistakes_are_named(scene, tmp_path):
    fixed = Looping(12, 3)
    fixed.classes = scene.classes
    for model, name, message in [
        ("dbaie_ip", "model.pt", "must end in .onnx"),
        (create_model("vit"), "model.onnx", "untrained"),
        (fixed, "model.onnx", "loop over the batch|cannot export"),
    ]:
        with pytest.raises(HSIZooError, match=message):
            export_model(model, tmp_path / name)
    assert list(tmp_path.iterdir()) == []
