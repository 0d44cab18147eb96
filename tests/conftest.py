import os
from pathlib import Path

import pytest
from helpers import QUICK, make_scene

import hsizoo
from hsizoo.cli import main

REAL_DATA = os.environ.get("HSIZOO_DATA")


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test sees the user's data or cache, and a download can only try this machine."""
    monkeypatch.delenv("HSIZOO_DATA", raising=False)
    monkeypatch.setenv("HSIZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HSIZOO_MIRROR", "offline:")


@pytest.fixture
def pavia(monkeypatch):
    if not (REAL_DATA and (Path(REAL_DATA) / "PaviaU.mat").exists()):
        pytest.skip("needs PaviaU.mat and PaviaU_gt.mat in HSIZOO_DATA")
    monkeypatch.setenv("HSIZOO_DATA", REAL_DATA)
    return hsizoo.load_dataset("pavia_university")


@pytest.fixture(scope="session")
def indian_pines():
    return hsizoo.load_dataset("indian_pines")


@pytest.fixture(scope="session")
def scene():
    return make_scene()


@pytest.fixture(scope="session")
def split(scene):
    return hsizoo.split_labels(scene, 20, method="random")


@pytest.fixture(scope="session")
def model(scene, split):
    return hsizoo.fit("dbaie", scene, split.train, device="cpu", recipe=QUICK)


@pytest.fixture
def cli(capsys, caplog, monkeypatch, tmp_path):
    """Run a command in a scratch folder; returns its stdout, or its one error line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        if fails:
            assert out == ""
            assert err.startswith("Error: ")
            assert err.count("\n") == 1
        return err if fails else out

    return run
