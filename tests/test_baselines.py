from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import architectures, make_scene, same_weights
from torch.nn import functional as F
from torch.testing import assert_close

from hsizoo import HSIZooError, PatchModel, Recipe, Scene, create_model, fit, predict
from hsizoo.blocks import Attend, Morphology, WindowAttention
from hsizoo.blocks.mish import Mish
from hsizoo.data.statistics import BandStatistics
from hsizoo.models import MinMax, PrincipalComponents
from hsizoo.training.windows import TrainingWindows

# Trainable parameters for Indian Pines, Pavia University and Botswana.
COUNTS = {
    "cnn3d": (45_196, 35_039, 39_944),
    "hybridsn": (5_122_176, 5_121_273, 5_121_918),
    "dbda": (382_328, 202_753, 279_966),
    "spectralformer": (355_577, 171_113, 237_252),
    "ssftt": (153_224, 152_769, 153_094),
    "morphformer": (275_440, 224_745, 270_766),
    "gscvit": (564_624, 539_337, 550_414),
    "factoformer": (148_620, 138_629, 143_146),
}
TWO_STEPS = Recipe(max_steps=2, batch_size=4)


def randomised(module):
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return module.eval()


@pytest.mark.parametrize("name", COUNTS)
def test_parameter_counts_are_the_originals(name):
    models = (
        create_model(name, in_chans=b, num_classes=k) for b, k in ((200, 16), (103, 9), (145, 14))
    )
    assert tuple(sum(p.numel() for p in model.parameters()) for model in models) == COUNTS[name]


def test_the_authors_other_settings_give_their_counts():
    for count, name, settings in [
        (78_857, "gscvit", {"num_heads": 1, "groups": 16}),
        (183_657, "spectralformer", {"group_size": 7}),
    ]:
        model = create_model(name, in_chans=103, num_classes=9, **settings)
        assert sum(p.numel() for p in model.parameters()) == count


def test_vit_is_dbaie_with_empty_slots():
    slots = dict.fromkeys(("attention", "interaction", "tokenizer", "encoder"))
    vit, ablated = create_model("vit").eval(), create_model("dbaie", **slots).eval()
    ablated.load_state_dict(vit.state_dict())
    x = torch.randn(2, 200, 7, 7)
    assert torch.equal(vit(x), ablated(x))


@pytest.mark.parametrize("name", architectures())
def test_predict_gives_the_plain_modules_logits(name):
    """On every side of the shared layers' 32-pixel parts, at the border and beside no-data."""
    scene = make_scene(rows=9, cols=36, bands=13)
    model = fit(name, scene, recipe=TWO_STEPS)
    cube = scene.read()
    cube[4, 30] = np.nan
    found = torch.from_numpy(predict(model, Scene(cube, wavelengths=scene.wavelengths), proba=True))
    image, side = torch.from_numpy(cube).permute(2, 0, 1), model.pretrained_cfg["input_size"][1]
    for row, col in ((0, 0), (4, 17), (5, 31), (4, 32), (8, 35)):
        if isinstance(model, PatchModel):
            padded = F.pad(image, (model.halo,) * 4, value=np.nan)
            window = padded[:, row : row + side, col : col + side]
            logits = model(window[None])[0]
        else:
            logits = model(image[None])[0, :, row, col]
        assert_close(found[row, col].log(), logits.log_softmax(0), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "zeros"), [("vit", False), ("cnn3d", True)])
def test_what_stands_in_for_no_data(name, zeros):
    model = randomised(create_model(name, in_chans=12, patch_size=5))
    x = torch.randn(1, 12, 5, 5)
    filled, x[0, 3, 0, 1], x[0, :, 4, 4] = x.clone(), np.nan, 0
    filled[0, :, 0, 1] = filled[0, :, 4, 4] = 1e-9 if zeros else x[0, :, 2, 2]
    assert_close(model(x), model(filled))


def test_folding_keeps_the_logits_of_the_trained_dbaie(indian_pines):
    model = create_model("dbaie_ip", pretrained=True)
    x = torch.from_numpy(indian_pines.read()).unfold(0, 7, 14).unfold(1, 7, 14).flatten(0, 1)
    folded = model.for_prediction()
    assert folded.interaction.pointwise.weight.shape[0] == 32 + 64
    assert_close(folded(x), model(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", COUNTS)
def test_each_authors_recipe_trains(name, scene):
    recipe = create_model(name).authors_recipe
    short = {"epochs": None, "max_steps": 2, "batch_size": 4}
    first = recipe.pretraining and replace(recipe.pretraining, **short)
    model = fit(name, scene, recipe=replace(recipe, **short, pretraining=first))
    assert model.history[-1]["steps"] == 2
    assert ("pretraining_steps" in model.history[-1]) == (name == "factoformer")


def test_recipes_by_name(scene, split):
    assert fit("cnn3d", scene, split.train, recipe="authors", epochs=3).history[-1]["steps"] == 3
    assert create_model("dbaie").authors_recipe.steps(1025) == 9610
    with pytest.raises(HSIZooError, match="Did you mean 'authors'"):
        fit("cnn3d", scene, recipe="author")


def test_schedules():
    tenths, waves = (Recipe.plain("adam", 1, schedule=name) for name in ("tenths", "waves"))
    assert [tenths.rate(step, 100) for step in (9, 10, 99)] == pytest.approx([1, 0.9, 0.9**9])
    assert [waves.rate(step, 200) for step in (0, 15, 30)] == pytest.approx([1, 0, 1])


def test_masked_pretraining_teaches_the_encoders_without_test_labels(scene, split):
    recipe = replace(TWO_STEPS, learning_rate=0, pretraining=Recipe(max_steps=25, batch_size=8))
    model = fit("factoformer", scene, split.train, recipe=recipe)
    blind = Scene(scene.read(), scene.labels * split.train, wavelengths=scene.wavelengths)
    assert same_weights(fit("factoformer", blind, recipe=recipe), model)
    plain = fit("factoformer", scene, split.train, recipe=replace(recipe, pretraining=None))
    assert not same_weights(model.spatial, plain.spatial)
    assert not same_weights(model.spectral, plain.spectral)
    assert same_weights(model.join, plain.join)
    assert "pretraining_steps" not in fit(model, scene, recipe=recipe).history[-1]


def test_a_head_that_depends_on_the_bands_is_said_to_be_reset(caplog):
    create_model("cnn3d_ip", pretrained=True, in_chans=103)
    assert "reset the head" in caplog.text


@pytest.mark.parametrize(("name", "bands"), [("cnn3d", 2), ("dbda", 7), ("morphformer", 8)])
def test_too_few_bands_are_refused(name, bands):
    with pytest.raises(HSIZooError, match=f"at least {bands + 1}"):
        create_model(name, in_chans=bands)
    model = create_model(name, in_chans=bands + 1).eval()
    assert model(torch.randn(1, *model.pretrained_cfg["input_size"])).shape == (1, 16)


def test_preprocessing(scene):
    statistics, x = BandStatistics.of([scene]), torch.from_numpy(scene.read()).flatten(0, 1)
    modules = [
        *(MinMax(12, over) for over in ("bands", "cube", "centred")),
        PrincipalComponents(12, 14),
    ]
    for module in modules:
        module.fit(statistics)
    bands, cube, centred, components = (module(x) for module in modules)
    assert_close(bands, (x - x.amin(0)) / (x.amax(0) - x.amin(0)))
    assert_close(cube, (x - x.min()) / (x.max() - x.min()))
    assert_close(centred, cube - cube.mean(0))
    expected = torch.linalg.svd((x - x.mean(0)).double(), full_matrices=False)[0] * len(x) ** 0.5
    assert_close(components[:, :12].abs(), expected.abs().float(), atol=1e-3, rtol=0)
    assert not components[:, 12:].any()


def test_morphology_and_its_gradients():
    block, x = randomised(Morphology(3, 2, 3)), torch.randn(2, 3, 4, 5, requires_grad=True)
    windows = F.unfold(x, 3, padding=1).view(2, 1, 27, 4, 5)
    expected = (
        (windows - block.erosion.view(2, 27, 1, 1)).amin(2),
        (windows + block.dilation.view(2, 27, 1, 1)).amax(2),
    )
    assert_close(block(x), expected)
    with torch.no_grad():
        assert_close(block(x), expected)
    inputs = (x, *block.parameters())
    assert_close(*(torch.autograd.grad((a * b).sum(), inputs) for a, b in (block(x), expected)))


def test_mish_and_its_gradient():
    x = (10 * torch.randn(2, 3, 150, 100)).requires_grad_()
    assert_close(Mish()(x), F.mish(x), atol=1e-4, rtol=1e-5)
    found, expected = (torch.autograd.grad(mish(x).sum(), x) for mish in (Mish(), F.mish))
    assert_close(found, expected, atol=1e-4, rtol=1e-5)


def test_fused_attention_is_the_plain_one():
    q, k, v = torch.randn(3, 2, 2, 70, 8)
    assert_close(Attend(0.2).eval()(q, k, v), (0.2 * q @ k.mT).softmax(-1) @ v)


def test_window_attention_is_its_description():
    block, x = randomised(WindowAttention(6, 2)), torch.randn(1, 8, 8, 6)
    corners = [(row, col) for row in (0, 4) for col in (0, 4)]
    inside = torch.empty(4, 2, 17, 16)
    for number, (row, col) in enumerate(corners):
        tokens = torch.cat([block.summary[None], x[0, row : row + 4, col : col + 4].flatten(0, 1)])
        q, k, v = (part.view(17, 2, 16) for part in block.qkv(tokens).chunk(3, dim=1))
        for head in range(2):
            inside[number, head] = (q[:, head] @ k[:, head].T / 4).softmax(1) @ v[:, head]
    qk = block.summary_qk(block.summary_norm(inside[:, :, 0]).flatten(1)).view(4, 2, 32)
    expected = torch.empty(8, 8, 2, 16)
    for head in range(2):
        weights = (qk[:, head, :16] @ qk[:, head, 16:].T / 4).softmax(1)
        for number, (row, col) in enumerate(corners):
            mixed = (weights[number, :, None, None] * inside[:, head, 1:]).sum(0)
            expected[row : row + 4, col : col + 4, head] = mixed.view(4, 4, 16)
    assert_close(block(x)[0], block.project(expected.flatten(2)))


@pytest.mark.parametrize("bands", [20, 21])
def test_dbdas_spectral_branch_is_its_3d_convolutions(bands):
    model, x = randomised(create_model("dbda", in_chans=bands)), torch.randn(2, bands, 9, 9)

    def activation(layers, volume):
        norm = layers[0]
        return F.mish(
            F.batch_norm(
                volume, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=1e-3
            )
        )

    stem, (dense, last), total = model.spectral_stem, model.spectral_block, model.spectral_sum
    v = F.conv3d(x[:, None], stem.weight.view(24, 1, 7, 1, 1), stem.bias, stride=(2, 1, 1))
    for unit in dense.units:
        weight = unit[2].weight.view(12, -1, 7, 1, 1)
        v = torch.cat(
            [v, F.conv3d(activation(unit, v), weight, unit[2].bias, padding=(3, 0, 0))], 1
        )
    v = F.conv3d(activation(last, v), total.weight.view(60, -1, 60).mT[..., None, None], total.bias)
    assert v.shape[2] == 1 + bands % 2
    flat, pool = v.flatten(2), model.spectral_pool
    attended = flat + pool.gamma * (-flat @ flat.mT).softmax(2) @ flat
    expected = activation(pool.finish, attended * flat).mean(2)
    assert_close(model.forward_features(x)[:, :60], expected, atol=1e-4, rtol=1e-4)


def test_spectralformers_tokens_are_neighbouring_bands_that_wrap_round():
    model, x = create_model("spectralformer", in_chans=5).eval(), torch.randn(1, 5, 7, 7)
    seen = []
    model.project.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model(x)
    assert_close(seen[0][0, 0], x[0, [4, 0, 1]].flatten())
    assert_close(seen[0][0, 4], x[0, [3, 4, 0]].flatten())


def test_tokenizers_start_as_narrow_as_the_originals():
    torch.manual_seed(0)
    for name, scores in (("ssftt", 0.0791), ("morphformer", 0.0308)):
        tokenizer = create_model(name).tokenizer
        found = [float(weights.detach().std()) for weights in (tokenizer.w_a, tokenizer.w_v)]
        assert found == pytest.approx([scores, 0.0219], rel=0.1)


def test_an_even_window_turns_round_its_centre(scene):
    model, mask = create_model("gscvit", in_chans=12), np.zeros((30, 42), bool)
    mask[10, 20] = True
    windows = TrainingWindows(model, [scene], [mask], torch.device("cpu"), torch.float32)
    torch.manual_seed(0)
    turned = windows.augmented(torch.zeros(200, dtype=int), Recipe(edge_mix=0))
    assert len(turned.unique(dim=0)) == 8
    assert (turned[:, :, 4, 4] == torch.from_numpy(scene.read()[10, 20])).all()
