import copy

import numpy as np
import pytest
import torch
from helpers import IDS, NAMES, ONE_STEP, QUICK, make_arrays, make_scene, same_weights

from hsizoo import (
    HSIZooError,
    PatchModel,
    Recipe,
    Scene,
    create_model,
    evaluate,
    fit,
    predict,
    save_model,
)
from hsizoo.training.windows import TrainingWindows

FEW_STEPS = Recipe(max_steps=3)


def short_fit(*arguments, **options):
    return fit(*arguments, **{"recipe": FEW_STEPS, "device": "cpu"} | options)


def test_it_learns(model, scene, split):
    assert evaluate(predict(model, scene), scene, split.test).oa > 0.95
    assert (model.class_ids, model.class_names, model.training) == (list(IDS), NAMES, False)


def test_it_learns_in_single_precision_too(scene, split, monkeypatch):
    monkeypatch.setattr("hsizoo.training.loop.has_fast_bfloat16", lambda device: False)
    model = fit("dbaie", scene, split.train, recipe=QUICK)
    assert evaluate(predict(model, scene), scene, split.test).oa > 0.95


def test_a_seed_repeats_exactly_and_leaves_the_callers_generator_alone(scene):
    state = torch.get_rng_state()
    first = short_fit("dbaie", scene, seed=3)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert same_weights(short_fit("dbaie", scene, seed=3), first)
    assert not same_weights(short_fit("dbaie", scene, seed=4), first)


def test_labels_outside_the_mask_have_no_influence(scene, split):
    noise = np.random.default_rng(0).integers(0, 9, scene.labels.shape)
    other = Scene(scene.read(), np.where(split.train, scene.labels, noise), class_names=NAMES)
    one, two = (short_fit("dbaie", each, split.train) for each in (scene, other))
    assert same_weights(one, two)
    assert one.classes == two.classes


def test_the_argument_is_left_untouched(model, scene):
    before = copy.deepcopy(model)
    tuned = short_fit(model, scene)
    assert same_weights(model, before)
    assert not same_weights(tuned, model)
    assert (len(model.trained_on), len(model.history)) == (1, 1)
    assert (len(tuned.trained_on), len(tuned.history)) == (2, 2)


def test_a_preset_is_adapted_to_other_bands_and_classes(scene):
    tuned = short_fit("dbaie_ip", scene)
    assert (tuned.in_chans, tuned.class_ids) == (12, list(IDS))
    assert [record.dataset for record in tuned.trained_on] == ["indian_pines", None]


def test_several_scenes_pool_their_classes():
    one, other = make_scene(), make_scene(seed=1, ids=(1, 4, 9), rows=20)
    model = fit("dbaie", [one, other], [one.labels < 5, None], recipe=ONE_STEP)
    assert model.class_ids == [1, 4, 9]
    assert [len(record.points) for record in model.trained_on] == [29 * 28, 19 * 42]


def test_the_length_follows_the_labels_unless_epochs_are_given(scene, split):
    recipe = Recipe()
    assert recipe.steps(50) < recipe.steps(1000) < recipe.steps(10**6) == recipe.max_steps
    assert Recipe(epochs=600).steps(1024) == 600 * 16
    assert fit("dbaie", scene, split.train, epochs=2).history[-1]["steps"] == 2


@pytest.mark.parametrize("labels", [2, 65])
def test_one_pixel_classes_and_a_last_batch_of_one(labels):
    cube, _ = make_arrays()
    ids = np.zeros(cube.shape[:2], int)
    ids.flat[:labels], ids[0, 0] = 1, 2
    assert fit("dbaie", Scene(cube, ids), epochs=1).class_ids == [1, 2]


def test_no_data_has_the_effect_of_cropping_it_away(caplog):
    cube, labels = make_arrays(rows=20, cols=24)
    padded = Scene(np.pad(cube, ((0, 5), (0, 6), (0, 0))), np.pad(labels, ((0, 5), (0, 6)), "edge"))
    assert same_weights(short_fit("dbaie", padded), short_fit("dbaie", Scene(cube, labels)))
    assert "have no data" in caplog.text


def test_augmentation_keeps_the_centre(model, scene, split):
    windows = TrainingWindows(model, [scene], [split.train], torch.device("cpu"), torch.float32)
    batch = torch.arange(len(windows.index))
    recipes = (Recipe(turn=0, edge_mix=0), Recipe(edge_mix=0), Recipe(edge_mix=1))
    plain, turned, mixed = (windows.augmented(batch, recipe).flatten(2) for recipe in recipes)
    assert torch.equal(plain, windows.pixels[windows.index].mT)
    assert torch.equal(turned.sort().values, plain.sort().values)
    assert not torch.equal(turned, plain)
    assert not torch.equal(mixed.sort().values, plain.sort().values)
    expected = model.preprocess(torch.from_numpy(scene.read()[split.train]))
    for window in (turned, mixed):
        torch.testing.assert_close(window[..., 24], expected)


def test_mistakes_are_named(scene):
    for arguments, options, message in [
        ((scene, scene.labels == 1), {}, "at least two classes"),
        ((scene, scene.labels < 0), {}, "at least two classes"),
        ((scene, scene.labels), {}, "must be boolean"),
        ((scene, scene.labels.T > 0), {}, r"shape \(42, 30\)"),
        ((Scene(scene.read()),), {}, "no labels"),
        ((scene.read(),), {}, "takes a Scene"),
        (([scene, make_scene(bands=5)],), {}, "different bands"),
        ((scene,), {"epochs": 0}, "epochs must be"),
        ((scene,), {"device": "tpu"}, "no device 'tpu'"),
        ((scene,), {"device": "cuda:99"}, "no device"),
    ]:
        with pytest.raises(HSIZooError, match=message):
            fit("dbaie", *arguments, **options)


def test_a_loop_of_ones_own_gives_a_model_that_predicts_and_saves(scene, split, tmp_path):
    model = create_model("vit", in_chans=12, patch_size=3).prepare_for(scene, split.train)
    windows = torch.from_numpy(scene.windows(split.train, 3))
    targets = torch.from_numpy(np.searchsorted(model.class_ids, scene.labels[split.train]))
    assert windows.isnan().any()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(15):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(windows), targets).backward()
        optimizer.step()
    save_model(model, tmp_path)
    report = evaluate(predict(tmp_path, scene), scene, model=tmp_path)
    assert (report.left_out, report.oa > 0.9) == (60, True)
    with pytest.raises(HSIZooError, match="in_chans=12"):
        create_model("vit").prepare_for(scene)


@pytest.mark.parametrize(("padding", "reach"), [(1, 0), (1, 1), (0, 0), (0, 1)])
def test_shared_layers_that_depend_on_the_cut_are_refused(scene, padding, reach):
    class Own(PatchModel):
        def __init__(self, in_chans, num_classes):
            super().__init__(in_chans, num_classes, 5, shared_reach=reach)
            self.conv, self.num_features = torch.nn.Conv2d(in_chans, 8, 3, padding=padding), 8
            self.reset_classifier(num_classes)

        def forward_shared(self, x):
            return self.conv(x)

        def forward_windows(self, x):
            return x.mean(dim=(2, 3))

    model = Own(12, 3).prepare_for(scene)
    if (padding, reach) == (0, 1):
        assert predict(short_fit(model, scene), scene).all()
        return
    for use in (fit, predict):
        with pytest.raises(HSIZooError, match="where a window is cut"):
            use(model, scene)


def test_preparing_keeps_a_fresh_head_and_drops_stale_prototypes(scene):
    model = create_model("vit", in_chans=12, num_classes=3)
    head = model.head
    assert model.prepare_for(scene).head is head
    assert not fit("scalemix", scene, epochs=1).prepare_for(scene).knows_its_classes
