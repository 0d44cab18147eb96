"""Files that are made from the code. `make generated` rewrites them; a test holds them current."""

import inspect
import re
from typing import Literal, get_args, get_origin, get_type_hints

import typer.main
from helpers import ROOT, architectures

from hsizoo import create_model, list_models, load_model
from hsizoo.cli import app
from hsizoo.datasets.catalogue import catalogue
from hsizoo.models.card import model_card

COMMANDS = typer.main.get_command(app).commands


def table(*rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def architecture_table():
    rows = []
    for name in architectures():
        model = create_model(name)
        link = f"[`{name}`][hsizoo.models.{type(model).__name__}]"
        side = getattr(model, "patch_size", None)
        reads = f"{side} x {side}" if side else "Any image"
        rows.append([link, reads, f"{sum(p.numel() for p in model.parameters()):,}"])
    return table(["Architecture", "Input", "Parameters"], *rows)


def preset_table():
    rows = []
    for name in list_models(pretrained=True):
        model = load_model(name)
        scenes = ", ".join(catalogue()[record.dataset].title for record in model.trained_on)
        figures = ["any", "none", "-", "-"]
        if accuracy := model.accuracy:
            scores = (f"{100 * accuracy[key]:.2f}" for key in ("oa", "aa"))
            figures = [model.in_chans, model.num_classes, *scores]
        rows.append([f"`{name}`", scenes, *figures])
    return table(["Preset", "Trained on", "Bands", "Classes", "OA", "AA"], *rows)


def option_table(command, reading):
    rows, hints = [], get_type_hints(inspect.unwrap(command.callback))
    for parameter in command.params:
        if (parameter.rich_help_panel == "Reading files") != reading:
            continue
        names = [name if name[0] == "-" else name.strip("_").upper() for name in parameter.opts]
        default, text, hint = parameter.default, parameter.help, hints[parameter.name]
        for kind in (hint, *get_args(hint)):
            if get_origin(kind) is Literal:
                text += f" One of {code(get_args(kind))}."
        shown = "" if default in (None, "") or default is False else code([default])
        rows.append([code(names), "required" if parameter.required else shown, text])
    return table(["Argument", "Default", "Meaning"], *rows)


def code(words):
    return ", ".join(f"`{word}`" for word in words)


def part(name):
    """What stands under the marker `name`."""
    tables = {"architectures": architecture_table, "presets": preset_table}
    if name in tables:
        return tables[name]()
    return option_table(COMMANDS.get(name, COMMANDS["info"]), reading=name == "reading")


def files():
    """Yield each path with the text that it should have."""
    for page in (ROOT / "docs" / "models.md", ROOT / "docs" / "commands.md"):
        pattern = r"(?s)(<!-- (\w+) -->\n).*?(<!-- end -->)"
        yield (
            page,
            re.sub(pattern, lambda m: f"{m[1]}\n{part(m[2])}\n\n{m[3]}", page.read_text("utf-8")),
        )
    for name in list_models(pretrained=True):
        yield ROOT / "weights" / name / "README.md", model_card(load_model(name))


if __name__ == "__main__":
    for path, text in files():
        path.write_text(text, "utf-8")
