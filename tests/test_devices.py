"""Placement, checked on torch's meta device, and everything that needs a real GPU."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUICK, architectures, make_scene
from numpy.testing import assert_allclose
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hsizoo import PatchModel, Recipe, create_model, evaluate, fit, predict
from hsizoo.devices import pick_device, room, without_tf32
from hsizoo.inference.classifier import Classifier
from hsizoo.inference.inputs import match_scene
from hsizoo.inference.outputs import Output
from hsizoo.training import loop, resume
from hsizoo.training.optimizer import Muon
from hsizoo.training.patch import train_patch_model
from hsizoo.training.replay import SWITCH, Replay, can_replay
from hsizoo.training.scalemix.pixels import gather
from hsizoo.training.scalemix.student import _distil

META, CUDA = torch.device("meta"), torch.device("cuda")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class Crossings(TorchDispatchMode):
    """Lists the operations that mix the host's tensors with the device's.

    A meta tensor has no values, so any reading back, which would make the host wait, fails too.
    """

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        if len({x.device for x in tensors if x.ndim}) > 1:
            self.found.append(str(func))
        return result


def untrained(name, scene):
    model = create_model(name, in_chans=scene.shape[2], num_classes=3)
    model.classes = scene.classes
    return model


@pytest.mark.parametrize("name", architectures())
def test_a_training_step_stays_on_the_device(name, scene, split, monkeypatch):
    crossings, stepped = Crossings(), []

    def descend(run, module, loss, batches, data):
        matrices = [p for p in module.to(META).parameters() if p.ndim > 1]
        muon, rate = Muon(matrices[:2], run.recipe, torch.bfloat16), torch.empty((), device=META)
        with crossings:
            run.step(loss, [muon], batches[0], rate)
        stepped.append(len(muon.state))
        module.to_empty(device="cpu")

    monkeypatch.setattr(loop.Run, "descend", descend)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    model = untrained(name, scene)
    run = loop.Run("", model.recipe, META, None)
    if isinstance(model, PatchModel):
        train_patch_model(model, [scene], [split.train], run)
    else:
        pixels = gather(model, [scene], [split.train])
        guesses = torch.ones(len(pixels.sample), 3) / 3
        _distil(model.head, pixels, guesses, torch.eye(model.num_features), run)
    assert stepped == [2] * (1 + (name == "factoformer"))
    assert crossings.found == []


@pytest.mark.parametrize("name", architectures())
def test_a_tile_crosses_to_the_device_once(name, scene, monkeypatch):
    monkeypatch.setattr("hsizoo.inference.classifier.pick_device", torch.device)
    model = untrained(name, scene)
    classifier = Classifier(model, match_scene(model, scene, False), Output(model, True), META)
    side = 2 * model.halo + 12
    valid, centres = np.ones((side, side), bool), np.argwhere(np.tri(12)) + model.halo
    with Crossings() as crossings:
        values = classifier.values(np.ones((side, side, 12), np.float32), valid, centres)
    assert (values.is_meta, values.shape) == (True, (78, 3))
    assert all(name.startswith(("aten._to_copy", "aten.to.")) for name in crossings.found)
    assert len(crossings.found) <= 8  # the tile, and its masks and indices


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_device_is_picked_in_order(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device().type == expected


@pytest.mark.parametrize(("free_gib", "expected"), [(0.2, 1), (8, 16), (140, 128)])
def test_batches_follow_the_free_memory(monkeypatch, free_gib, expected):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (int(free_gib * 2**30), 0))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    assert room(CUDA) == expected


def test_wide_features_are_made_a_few_at_a_time(monkeypatch, scene):
    model, counts = untrained("cnn3d", scene), []
    monkeypatch.setattr("hsizoo.inference.classifier._PART_FEATURES", 100 * model.num_features)
    forward = PatchModel.forward_tile
    monkeypatch.setattr(
        PatchModel, "forward_tile", lambda *given: counts.append(len(given[3])) or forward(*given)
    )
    predict(model, scene, device="cpu")
    assert (max(counts), sum(counts)) == (100, 30 * 42)


def test_batches_side_by_side_give_the_same_map_and_leave_the_threads(model, scene):
    before, found = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        found.append(predict(model, scene, proba=True, device="cpu"))
        with ThreadPoolExecutor(1) as pool:
            assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == threads
    torch.set_num_threads(before)
    assert_allclose(*found, atol=1e-5)


def test_the_batch_size_changes_no_result(model, scene, monkeypatch):
    expected = predict(model, scene, proba=True, device="cpu")
    for module in ("models.patch", "inference.classifier"):
        monkeypatch.setattr(f"hsizoo.{module}.room", lambda _: 16)
    assert_allclose(predict(model, scene, proba=True, device="cpu"), expected, atol=1e-5)


def test_the_users_precision_setting_is_put_back():
    before = torch.backends.cudnn.conv.fp32_precision
    with without_tf32(CUDA):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == before


def test_only_known_code_is_replayed(monkeypatch):
    class Own(torch.nn.Identity):
        pass

    plain, hooked, own = (create_model("dbaie", in_chans=3) for _ in range(3))
    hooked.norm.register_forward_hook(print)
    own.norm = Own()
    assert [can_replay(model, CUDA) for model in (plain, hooked, own)] == [True, False, False]
    assert not can_replay(plain, torch.device("cpu"))
    monkeypatch.setenv(SWITCH, "0")
    assert not can_replay(plain, CUDA)


@needs_cuda
class TestCUDA:
    @pytest.mark.parametrize("name", architectures())
    def test_it_learns_and_agrees_with_the_cpu(self, name):
        scene = make_scene(bands=13)
        model = fit(name, scene, device="cuda", recipe=replace(QUICK, pace=10))
        on_gpu, on_cpu = (predict(model, scene, proba=True, device=d) for d in ("cuda", "cpu"))
        assert_allclose(on_gpu, on_cpu, atol=1e-4)
        assert evaluate(predict(model, scene, device="cuda"), scene).oa > 0.9

    @pytest.mark.parametrize("optimizer", ["muon", "adamw", "adam", "sgd"])
    def test_a_graph_takes_the_steps_of_the_plain_loop(self, optimizer, scene, monkeypatch):
        monkeypatch.setattr(loop.Run, "dtype", torch.float32)
        recipe = Recipe(optimizer, max_steps=12, turn=0, edge_mix=0)
        start, found = create_model("dbaie", in_chans=12, num_classes=3, drop_rate=0), []
        for switch in "01":
            monkeypatch.setenv(SWITCH, switch)
            with without_tf32(CUDA):
                found.append(fit(start, scene, device="cuda", recipe=recipe).head.weight.detach())
        assert_allclose(*found, atol=2e-3)

    def test_replays_draw_new_random_numbers(self):
        drawn = torch.zeros(8, device=CUDA)
        replay = Replay(lambda at: drawn.scatter_(0, at, torch.rand(1, device=CUDA)), CUDA)
        for at in torch.arange(8, device=CUDA)[:, None]:
            replay(at)
        assert len(drawn[drawn > 0].unique()) == 8

    def test_the_host_does_not_wait_for_a_step(self, scene, monkeypatch):
        def strictly(*arguments):
            torch.cuda.set_sync_debug_mode("error" if calls else "default")
            calls.append(step(*arguments))
            torch.cuda.set_sync_debug_mode("default")

        step, calls = loop.Run.step, []
        monkeypatch.setenv(SWITCH, "0")
        monkeypatch.setattr(loop.Run, "step", strictly)
        fit("dbaie", scene, device="cuda", recipe=Recipe(max_steps=4))
        assert len(calls) == 4

    def test_a_replayed_run_resumes(self, scene, tmp_path, monkeypatch, caplog):
        def stop(snapshots, done, steps):
            save(snapshots, done, steps)
            if done == 10:
                raise KeyboardInterrupt

        save, options = resume.Snapshots.save_if_due, {"recipe": QUICK, "resume": tmp_path}
        with monkeypatch.context() as patch:
            patch.setattr(resume, "SAVE_SECONDS", 0)
            patch.setattr(resume.Snapshots, "save_if_due", stop)
            with pytest.raises(KeyboardInterrupt):
                fit("dbaie", scene, device="cuda", **options)
        model = fit("dbaie", scene, device="cuda", **options)
        assert "Resuming after step 10" in caplog.text
        assert evaluate(predict(model, scene), scene).oa > 0.9

    def test_a_small_gpu_gets_small_batches(self, monkeypatch):
        scene = make_scene(rows=200, cols=200, bands=200)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2**31, 2**31))
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        for name in architectures():
            model = untrained(name, scene)
            predict(model, scene, device="cuda", check_units=False)
            assert torch.cuda.max_memory_allocated() < 2**31, name
            torch.cuda.empty_cache()
