"""The manual's examples run, and its generated parts are current. Some guides have other files."""

import inspect
import pkgutil
import re
import textwrap
from pathlib import Path

import generated
import pytest
import torch
from helpers import ROOT, architectures, examples, make_arrays
from rasters import WAVELENGTHS, write_fields, write_flight

import hsizoo
from hsizoo import HSIModel, Recipe

DOCS = ROOT / "docs"
REFERENCE = ["api.md", "api-models.md", "api-blocks.md"]
RUN_ELSEWHERE = {"own-scene.md", "sharing.md", "large-scenes.md", "index.md"}
GUIDES = [
    page
    for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
    if "```python" in page.read_text("utf-8") and page.name not in {*RUN_ELSEWHERE, *REFERENCE}
]


@pytest.fixture
def folder(cli, monkeypatch):
    """A user's folder, in which DBAIE trains for a moment only."""
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(HSIModel, "recipe", Recipe(max_steps=2))
    write_flight(Path("flight.img"))
    write_fields(Path("fields.gpkg"))


def python_blocks(text):
    return [textwrap.dedent(block) for block in re.findall(r"(?s)```python\n(.*?)```", text)]


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_python_examples_run(page, folder):
    names = {"__name__": "example"}
    for block in python_blocks(page.read_text("utf-8")):
        exec(block, names)
    assert "hsizoo" in names


@pytest.mark.parametrize("page", ["commands.md", "fine-tuning.md"])
def test_commands_run(page, folder, cli):
    lines = [line for language, line in examples(DOCS / page) if language == "sh"]
    said = [cli(*line.replace('"', "").split()[1:]) for line in lines]
    assert "OA" in said[-1]


def test_ones_own_block_and_model_are_benchmarked(folder, cli):
    page = list(examples(DOCS / "extending.md"))
    Path("example.py").write_text(page[0][1] + page[1][1])  # the module name that they have above
    line = page[2][1].replace("indian_pines", "flight.hdr --labels fields.gpkg --seeds 1")
    shown = cli(*line.replace("mine.py", "example.py").split()[1:])
    assert "centre_and_mean" in shown
    assert "dbaie,attention=depthwise" in shown


@pytest.mark.parametrize("page", REFERENCE)
def test_each_entry_of_the_reference_has_an_example_that_runs(page, folder, scene, model):
    cube, labels = make_arrays(ids=(1, 4))
    names = {name: getattr(hsizoo, name) for name in hsizoo.__all__}
    names |= {"__name__": "example", "nn": torch.nn, "cube": cube, "labels": labels}
    names |= {"nm": WAVELENGTHS, "my_scene": scene, "new_scene": scene}
    given = {"scene": scene, "model": model, "prediction": scene.labels}
    start, *entries = (DOCS / page).read_text("utf-8").split("\n::: ")
    for block in python_blocks(start):
        exec(block, names)
    for entry in entries:
        described = pkgutil.resolve_name(entry.split()[0])
        blocks = python_blocks(inspect.getdoc(described) + entry)
        assert blocks, described
        for block in blocks if described is not hsizoo.push_to_hub else []:  # see test_hub.py
            exec(block, names | given)


def test_the_quick_start_is_the_readmes():
    readme, index = (page.read_text("utf-8") for page in (ROOT / "README.md", DOCS / "index.md"))
    assert python_blocks(index)[0] in readme


def test_every_public_name_is_in_the_reference():
    reference = "".join((DOCS / page).read_text("utf-8") for page in REFERENCE)
    names = [*hsizoo.__all__, *hsizoo.blocks.__all__, *hsizoo.models.__all__]
    assert [name for name in names if f".{name}\n" not in reference] == []


def test_generated_tables_and_cards_are_current():
    stale = [path.name for path, text in generated.files() if path.read_text("utf-8") != text]
    assert stale == [], "Run `make generated`."
    assert all(f"`{name}`" in (DOCS / "models.md").read_text("utf-8") for name in architectures())
    commands = (DOCS / "commands.md").read_text("utf-8")
    assert all(f"<!-- {name} -->" in commands for name in generated.COMMANDS)
