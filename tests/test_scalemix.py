import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import torch
from helpers import make_arrays, make_scene, same_weights
from scipy import ndimage
from torch.testing import assert_close

import hsizoo
from hsizoo import HSIZooError, Recipe, Scene, evaluate, fit, predict, split_labels
from hsizoo.blocks import EdgeContext
from hsizoo.data.source import Grid, Source
from hsizoo.data.splits import regions
from hsizoo.training.scalemix import pixels, teacher

SHORT = Recipe(learning_rate=0.02, batch_size=256, label_smoothing=0, min_steps=60, max_steps=60)
STEPS = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]


@pytest.fixture(scope="module")
def fitted(scene, split):
    return fit("scalemix", scene, split.train, recipe=SHORT)


def noisy_scene(field, noise, seed=0, side=60, classes=3):
    """Square fields of `field` pixels, whose spectra differ by about 1 in each of 8 bands."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=(side // field,) * 2).repeat(field, 0).repeat(field, 1)
    cube = 20 + rng.normal(size=(classes, 8))[labels] + rng.normal(0, noise, (side, side, 8))
    return Scene(cube, labels + 1)


def literal_context(x, valid, scale):
    """The four views as the docs state them, on whole (H, W, C) arrays that wrap round."""

    def at(values, step, times=1):
        return np.roll(values, (-step[0] * times, -step[1] * times), (0, 1))

    def distance(values, step, times=1):
        gap = np.linalg.norm(values - at(values, step, times), axis=2)
        return np.where(valid & at(valid, step, times), gap, np.inf)

    def attend(values, weights, times):
        total = values + sum(w[..., None] * at(values, s, times) for s, w in weights.items())
        return total / (1 + sum(weights.values()))[..., None]

    def mean(values, *sides):
        values = np.dstack([values, valid])
        for side in sides:
            values = ndimage.uniform_filter(values, (side, side, 1), mode="wrap") * side**2
        return values[..., :-1] / values[..., -1:].clip(1)

    squares = np.ma.masked_invalid([(distance(x, step) / scale[0]) ** 2 for step in STEPS])
    near = textured = np.dstack([x, np.log(squares.mean(0).filled(0) + 0.1) * valid])
    for times in (1, 2):
        weights = {s: np.exp(-distance(x, s, times) / (0.7 * scale[0])) for s in STEPS}
        near = attend(near, weights, times)
    views, edges = [near], {s: distance(near[..., :-1], s) / scale[1] for s in STEPS}
    for dilations in ((4, 2, 1), (16, 8, 4, 2, 1)):
        views.append(views[-1])
        for times in dilations:
            worst = {s: np.max([at(edges[s], s, k) for k in range(times)], axis=0) for s in STEPS}
            views[-1] = attend(views[-1], {s: np.exp(2.6 - worst[s]) for s in STEPS}, times)
    return *views, mean(textured, 27, 27)


def test_the_context_is_its_description():
    rng, block = np.random.default_rng(0), EdgeContext().double()
    valid = rng.random((89, 95)) > 0.02
    x = (rng.normal(size=(89, 95, 3)) + np.arange(95)[:, None] // 9 % 2 * 3) * valid[..., None]
    image = torch.tensor(x).permute(2, 0, 1)[None], torch.tensor(valid)[None, None].double()
    block.calibrate([image])
    inner = (slice(block.halo, -block.halo),) * 2
    for view, expected in zip(
        block(*image), literal_context(x, valid, block.scale.numpy()), strict=True
    ):
        found = view[0].permute(1, 2, 0).numpy()
        np.testing.assert_allclose(found[valid[inner]], expected[inner][valid[inner]], atol=1e-8)


def test_the_far_view_stops_at_a_road_that_the_wide_view_crosses():
    x = torch.zeros(1, 1, 85, 85)
    x[..., 45], x[..., 46:] = 100, 1
    *_, far, wide = EdgeContext()(x, torch.ones_like(x))
    assert abs(far[0, 0, 0, 0]) < 0.01 < 1 < wide[0, 0, 0, 0]


def test_left_out_scores_equal_refitting_without_the_region():
    points, groups = torch.randn(30, 4, generator=torch.manual_seed(0)), torch.arange(30) // 4
    groups[-2:] = torch.tensor([20, 21])
    targets = torch.eye(3)[torch.arange(30) % 3]
    _, left_out = teacher._kernel_ridge(points, targets, groups)
    for group in groups.unique():
        rest = groups != group
        coefficients, _ = teacher._kernel_ridge(points[rest], targets[rest], groups[rest])
        expected = (-torch.cdist(points[~rest], points[rest]) / 2).exp() @ coefficients
        assert_close(left_out[~rest], expected, atol=1e-3, rtol=0)


def test_regions_are_connected_and_no_class_has_only_one():
    labels = np.array([[1, 1, 0, 1, 1], [2, 2, 2, 2, 0], [0, 0, 0, 0, 3]])
    found = regions(np.argwhere(labels), labels[labels > 0])
    assert found.tolist() == [0, 0, 1, 1, 3, 3, 2, 2, 4]


def test_thinning_keeps_rare_classes():
    targets = torch.tensor([0] * 5000 + [1] * 7)
    assert targets[pixels.thinned(targets, 100)].bincount().tolist() == [100, 7]
    assert len(pixels.thinned(targets, 10**5)) == len(targets)


@pytest.mark.parametrize(
    ("field", "noise", "least", "most"), [(15, 3, 0.7, 1), (1, 0.5, 0, 0.1)], ids=["fields", "mix"]
)
def test_the_labels_decide_how_much_context_counts(field, noise, least, most):
    scene = noisy_scene(field, noise)
    split = split_labels(scene, 30, method="random")
    model = fit("scalemix", scene, split.train, recipe=SHORT)
    views = model.history[-1]["views"]
    assert least <= 1 - views["spectrum"] - views["shape"] <= most
    assert evaluate(predict(model, scene), scene, split.test).oa > 0.85


def test_polygons_do_not_lure_it_into_context():
    """Inside the polygons, context is a perfect guide. Everywhere else, classes change by pixel."""
    mixed = noisy_scene(1, 0.4)
    cube, labels, train = mixed.read(), mixed.labels.copy(), np.zeros((60, 60), bool)
    for number in range(6):
        id_, tile = number % 3 + 1, np.s_[5:9, 10 * number + 3 : 10 * number + 7]
        cube[tile] = mixed.spectra(mixed.labels == id_)[16 * number :][:16].reshape(4, 4, 8)
        labels[tile], train[tile] = id_, True
    scene = Scene(cube, labels)
    model = fit("scalemix", scene, train, recipe=SHORT)
    assert model.history[-1]["views"]["wide"] == 0
    assert evaluate(predict(model, scene), scene, model=model).oa > 0.95


def test_indian_pines_from_five_labels_per_class(indian_pines):
    split = split_labels(indian_pines, 5, method="random", seed=100)
    model = fit("scalemix", indian_pines, split.train)
    assert evaluate(predict(model, indian_pines), indian_pines, model=model).oa > 0.78


def test_tiles_crops_and_the_plain_module_agree():
    scene = noisy_scene(15, 3, side=120)
    model = fit("scalemix", scene, split_labels(scene, 30, method="random").train, recipe=SHORT)
    whole, cube = predict(model, scene, proba=True), scene.read()
    for size in (23, 64):
        np.testing.assert_allclose(
            predict(model, scene, proba=True, tile_size=size), whole, atol=1e-4
        )
    crop = predict(model, cube[10:, :-20], proba=True)
    np.testing.assert_allclose(crop[42:, :-42], whole[52:, :-62], atol=1e-4)
    plain = model(torch.from_numpy(cube).permute(2, 0, 1)[None])[0].softmax(0).permute(1, 2, 0)
    np.testing.assert_allclose(plain.detach(), whole, atol=1e-4)


@pytest.mark.parametrize("fill", [np.nan, 0, -9999])
def test_no_data_is_the_same_as_the_scenes_edge(fitted, scene, fill):
    cube = scene.read()
    framed = np.pad(cube, [(3, 0), (0, 9), (0, 0)], constant_values=fill)
    result = predict(fitted, framed, proba=True)
    np.testing.assert_allclose(result[3:, :-9], predict(fitted, cube, proba=True), atol=1e-5)
    assert np.isnan(result[:3]).all()


def test_a_seed_repeats_and_other_labels_have_no_influence(fitted, scene, split):
    labels = np.where(split.train, scene.labels, 4)
    other = Scene(scene.read(), labels, wavelengths=scene.wavelengths)
    assert same_weights(fit("scalemix", other, split.train, recipe=SHORT), fitted)


@pytest.mark.parametrize(
    ("rows", "cols", "bands", "count"),
    [(2, 42, 12, 5), (30, 42, 1, 5), (30, 42, 3, 1), (2, 3, 5, 1)],
)
def test_thin_scenes_few_bands_and_single_labels(rows, cols, bands, count):
    cube, labels = make_arrays(rows, cols, bands)
    scene = Scene(
        cube + 2000 * np.unique(labels, return_inverse=True)[1][..., None], labels, band_axis=2
    )
    split = split_labels(scene, count, method="random")
    model = fit("scalemix_base", scene, split.train, recipe=SHORT)
    assert evaluate(predict(model, scene), scene).oa > 0.8
    assert np.isfinite(predict(model, scene, confidence=True)).all()


def test_units_and_dead_bands_change_nothing(fitted, scene, split):
    cube = np.dstack([scene.read() * 1e-4, np.full(scene.shape[:2], np.nan)])
    other = Scene(cube, scene.labels)
    model = fit("scalemix", other, split.train, recipe=SHORT)
    assert (predict(model, other) == predict(fitted, scene)).mean() > 0.995


def test_several_scenes_teach_one_model():
    first, second = make_scene(), make_scene(seed=1)
    model = fit("scalemix", [first, second], [first.labels == 1, second.labels > 1], recipe=SHORT)
    assert evaluate(predict(model, first), first, model=model).oa > 0.95


def test_a_class_that_was_never_labelled_is_unknown(scene, tmp_path):
    train = split_labels(scene, 60, method="random").train & (scene.labels != 4)
    model, unseen = fit("scalemix", scene, train, recipe=SHORT), scene.labels == 4
    marked, confidence = (predict(model, scene, **{key: True}) for key in ("unknown", "confidence"))
    assert (marked[unseen] == 254).all()
    assert (marked[1:][~unseen[1:]] == 254).mean() < 0.1
    assert confidence[unseen].max() < 0.1 < 0.5 < np.median(confidence[~unseen])
    report = evaluate(predict(model, scene, tmp_path / "map.tif", unknown=True), scene)
    assert report.oa < 0.67
    assert "Unknown" in (tmp_path / "map.tif.aux.xml").read_text()


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("name", ["c.tif", "c.img", "c.npy"])
def test_a_confidence_map_is_written_and_not_scored(model, scene, tmp_path, name):
    expected = predict(model, scene, proba=True).max(axis=2)
    path = predict(model, scene, tmp_path / name, confidence=True)
    if name == "c.npy":
        np.testing.assert_allclose(np.load(path), expected)
    else:
        with rasterio.open(path) as file:
            np.testing.assert_allclose(file.read(), expected[None])
    with pytest.raises(HSIZooError, match="confidence map"):
        evaluate(path, scene)


def test_mistakes(model, scene):
    with pytest.raises(HSIZooError, match="cannot tell unknown"):
        predict(model, scene, unknown=True)
    with pytest.raises(HSIZooError, match="Choose one of"):
        predict(model, scene, proba=True, confidence=True)
    with pytest.raises(HSIZooError, match="knows no classes yet"):
        predict("scalemix_base", scene)
    with pytest.raises(HSIZooError, match="three classes of 25"):
        hsizoo.pretrain(make_scene(rows=2))


def test_the_preset_carries_its_prior_to_new_scenes_only(scene, indian_pines):
    base = hsizoo.load_model("scalemix_base")
    model = fit(base, scene, recipe=SHORT)
    assert base.prior.any()
    assert torch.equal(model.prior, base.prior)
    again = fit(model, make_scene(seed=1), recipe=SHORT)
    assert [record.pretraining for record in again.trained_on] == [True] * 3 + [False]
    crop = Scene(indian_pines.read()[40:90, 20:80], indian_pines.labels[40:90, 20:80])
    withheld = fit(base, crop, recipe=SHORT)
    assert not withheld.prior.any()
    assert len(withheld.trained_on) == 1


def test_pretraining_and_training_from_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hsizoo.training.scalemix.pretrain._COARSENING", (1, 2))
    monkeypatch.setattr("hsizoo.training.scalemix.pretrain._SHOTS", (3, 5))
    for seed in (0, 1):
        scene = noisy_scene(10, 3, seed, classes=4)
        np.save(tmp_path / f"cube{seed}.npy", scene.read())
        np.save(tmp_path / f"labels{seed}.npy", scene.labels)
    cli("pretrain", "cube0.npy", "--labels", "labels0.npy", "-o", "base")
    assert hsizoo.load_model(tmp_path / "base").prior.any()
    assert "In pretraining, 3,600 labelled" in (tmp_path / "base" / "README.md").read_text()
    for seed in (0, 1):
        inputs = (f"cube{seed}.npy", "--labels", f"labels{seed}.npy", "--train-size", "0.3")
        cli("train", *inputs, "-m", "base", "--epochs", 3, "-o", f"model{seed}")
        report = json.loads((tmp_path / f"model{seed}" / "report.json").read_text())
        assert ("made from scratch" in report["protocol"]) == (seed == 0)
    cli("predict", "cube1.npy", "-m", "model1", "--unknown", "-o", "map.png")
    cli("predict", "cube1.npy", "-m", "model1", "--confidence", "-o", "confidence.npy")
    assert np.load(tmp_path / "confidence.npy").shape == (60, 60)


def test_a_polygon_that_two_flights_cover_is_one_region():
    labels = np.zeros((6, 12), int)
    labels[:2, 1:3], labels[:2, 6:8], labels[4:, 5:7], labels[4:, 10:] = 1, 1, 2, 2
    crs = rasterio.CRS.from_epsg(32633).to_wkt()
    scenes = [
        Scene(
            Source(np.ones((6, 8, 2)), grid=Grid((1, 0, left, 0, -1, 0), crs)),
            labels[:, left:][:, :8],
        )
        for left in (0, 4)
    ]
    first, second = pixels._regions(scenes, [scene.truth.labelled for scene in scenes])
    assert second[:4].tolist() == [first[2]] * 4
    assert set(second[[4, 5, 8, 9]]) <= set(first[8:])
    assert second[6] not in first


def test_many_polygons_still_close_the_wide_view(monkeypatch):
    monkeypatch.setattr(teacher, "_MAX_LABELS", 30)
    model = fit("scalemix", noisy_scene(30, 9, seed=1), recipe=replace(SHORT, balance=0))
    assert model.history[-1]["views"]["wide"] == 0


@pytest.mark.parametrize("views", [2, 3, 5, 6])
def test_views_without_weight_are_not_computed(views):
    model = hsizoo.create_model("scalemix", in_chans=5, num_classes=3).eval()
    model.head.first.weight.data[:, sum(model.view_sizes[:views]) :] = 0
    x, lean = torch.rand(1, 5, 9, 11), model.for_prediction()
    assert len(lean.view_sizes) == views
    torch.testing.assert_close(lean(x), model(x))
