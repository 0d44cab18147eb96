import numpy as np
import pytest
import torch
from helpers import ONE_STEP, make_arrays, make_scene, same_weights

from hsizoo import HSIZooError, Recipe, Scene, fit, load_model
from hsizoo.training.windows import TrainingWindows

STANDSTILL = Recipe(learning_rate=0, max_steps=1)
FEW_STEPS = Recipe(max_steps=6)


def band_weights(model):
    """DBAIE's four band-dependent matrices, one row per band."""
    tokenizer, stem = model.tokenizer, model.spectral_stem.conv.weight
    parts = [
        stem.flatten(1).T,
        model.interaction.pointwise.weight.flatten(1),
        tokenizer.w_a,
        tokenizer.w_v,
    ]
    return torch.cat(parts, dim=1)


def test_band_weights_are_carried_over_by_wavelength(indian_pines, caplog):
    old, origins = load_model("dbaie_ip"), [150, 94, 93, 20, 3]
    wavelengths = [*indian_pines.wavelengths[origins], 1880]
    wavelengths[3] += 3
    new = fit(old, Scene(*make_arrays(bands=6), wavelengths=wavelengths), recipe=STANDSTILL)
    assert torch.equal(band_weights(new)[:5], band_weights(old)[origins])
    assert not (band_weights(new)[5] == band_weights(old)).all(dim=1).any()
    assert same_weights(new.encoder, old.encoder)
    assert caplog.messages == [
        "From dbaie_ip: kept the weights that need no bands, carried over 5 of 6 bands by "
        "wavelength, reset the other 1, and reset the head for 3 classes."
    ]


def test_without_wavelengths_they_are_made_afresh_unless_the_sensor_is_the_same(indian_pines):
    old = load_model("dbaie_ip")
    other = fit(old, Scene(*make_arrays(bands=200)), recipe=STANDSTILL)
    assert not (band_weights(other) == band_weights(old)).any()
    same = fit(old, Scene(indian_pines.read()[:40], indian_pines.labels[:40]), recipe=STANDSTILL)
    assert torch.equal(band_weights(same), band_weights(old))


def test_the_head_is_reset_only_when_the_classes_differ(model, scene):
    assert same_weights(fit(model, make_scene(seed=1), recipe=STANDSTILL).head, model.head)
    renamed = Scene(
        scene.read(), scene.labels, wavelengths=scene.wavelengths, class_names=list("abc")
    )
    assert not same_weights(fit(model, renamed, recipe=STANDSTILL).head, model.head)


def test_a_frozen_backbone_does_not_change_at_all(model):
    tuned = fit(model, make_scene(seed=1), freeze=True, recipe=FEW_STEPS)
    before, after = model.state_dict(), tuned.state_dict()
    assert {key for key in after if not torch.equal(before[key], after[key])} == {
        "head.weight",
        "head.bias",
    }
    assert all(parameter.requires_grad for parameter in tuned.parameters())


def test_on_other_bands_a_frozen_backbone_learns_its_band_weights(scene):
    old = load_model("dbaie_ip")
    start, tuned = (
        fit(old, scene, freeze=True, recipe=recipe) for recipe in (STANDSTILL, FEW_STEPS)
    )
    assert same_weights(tuned.encoder, old.encoder)
    assert not torch.equal(band_weights(tuned), band_weights(start))
    with pytest.raises(HSIZooError, match="no weights to freeze"):
        fit("dbaie", scene, freeze=True)


def test_an_interrupted_run_resumes_to_the_same_weights(scene, tmp_path, monkeypatch, caplog):
    def run(**options):
        return fit("dbaie", scene, recipe=FEW_STEPS, device="cpu", **options)

    whole, steps, augmented = run(), [], TrainingWindows.augmented

    def counted(*arguments):
        steps.append(1)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return augmented(*arguments)

    monkeypatch.setattr("hsizoo.training.resume.SAVE_SECONDS", 0)
    monkeypatch.setattr(TrainingWindows, "augmented", counted)
    with pytest.raises(KeyboardInterrupt):
        run(resume=tmp_path)
    assert same_weights(run(resume=tmp_path), whole)
    assert (len(steps), caplog.messages) == (7, ["Resuming after step 3 of 6."])
    assert same_weights(run(resume=tmp_path, seed=1), run(seed=1))


def test_scenes_that_number_their_classes_differently_are_joined_by_name():
    cube, labels = make_arrays(ids=(1, 2, 3))
    one = Scene(cube, labels, class_names=["Wheat", "Water", "Woods"])
    other = Scene(cube[:, 14:], labels[:, 14:] - 1, class_names=["Water", "Woods"], unlabelled=-1)
    assert fit("dbaie", [one, other], recipe=ONE_STEP).class_names == one.class_names


def test_scenes_that_disagree_are_refused():
    cube, labels = make_arrays()
    one = Scene(cube, labels, class_names=list("abc"), wavelengths=400 + 10 * np.arange(12))
    for other, message in [
        (Scene(cube, labels, class_names=list("abd")), "300 is 'c' in one scene and 'd'"),
        (Scene(cube / 1e4, labels), "different units"),
        (Scene(cube, labels, wavelengths=one.wavelengths + 100), "different bands"),
    ]:
        with pytest.raises(HSIZooError, match=message):
            fit("dbaie", [one, other])
