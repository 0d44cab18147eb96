import re
from pathlib import Path

import pytest

import hsizoo

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page",
    ["README.md", *(f"docs/{name}.md" for name in ("models", "dbaie", "scalemix", "benchmark"))],
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8"))
    assert blocks
    for block in blocks:
        exec(block, {"__name__": "example"})


def test_the_quick_start_is_the_readmes():
    readme, index = ((ROOT / page).read_text("utf-8") for page in ("README.md", "docs/index.md"))
    assert re.search(r"(?s)```python\n.*?```", index)[0] in readme


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in hsizoo.__all__ if f".{name}\n" not in reference] == []


def test_every_model_is_in_the_manual():
    table = (ROOT / "docs" / "models.md").read_text("utf-8")
    ours = {path.stem for path in (ROOT / "hsizoo" / "models").rglob("*.py")}
    names = [name for name in hsizoo.list_models() if name.partition("_")[0] in ours]
    assert len(names) >= 12
    assert [name for name in names if f"`{name.removesuffix('_ip')}`" not in table] == []
