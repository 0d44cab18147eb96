"""The model card: README.md of a checkpoint folder."""

from typing import Any

from hsizoo.datasets.catalogue import catalogue
from hsizoo.models.base import HSIModel
from hsizoo.text import markdown_text

_FRONT_MATTER = """\
---
library_name: hsizoo
pipeline_tag: image-segmentation
tags: [hyperspectral, remote-sensing]
---"""

_USE = """\
```python
import hsizoo

model = hsizoo.load_model("path/to/this/folder")
prediction = hsizoo.predict(model, scene)
```

The model expects the sensor and the units of its training data. For any other, fine-tune it with
`hsizoo.fit`."""

_BASE = """\
# {architecture}, pretrained

The part of the model that depends on neither the bands nor the classes. It makes no map until it is
given labels:

```sh
hsizoo train flight.hdr --labels fields.gpkg -m path/to/this/folder -o model
```

On the scenes below, `train` and `fit` leave the pretraining out and start from scratch, so that it
cannot flatter their accuracy."""


def model_card(model: HSIModel) -> str:
    """The card's Markdown. It holds no path, no coordinate and no spectrum."""
    last = model.history[-1] if model.history else {}
    if last.get("pretraining"):
        parts = [_BASE.format(architecture=model.architecture), "## Training data", _data(model)]
    else:
        parts = _classifier(model)
    if command := last.get("command"):
        parts += ["## Remaking these weights", f"```sh\n{command}\n```"]
    return "\n\n".join([_FRONT_MATTER, *parts]) + "\n"


def _classifier(model: HSIModel) -> list[str]:
    datasets = list(dict.fromkeys(record.dataset for record in model.trained_on))
    titles = [catalogue()[name].title for name in datasets if name in catalogue()]
    bands = f"{model.in_chans} bands"
    if model.wavelengths is not None:
        bands += f" from {model.wavelengths.min():.0f} to {model.wavelengths.max():.0f} nm"
    parameters = sum(parameter.numel() for parameter in model.parameters())
    parts = [
        f"# {model.architecture}" + (f" for {titles[-1]}" if titles and datasets[-1] else ""),
        f"An hsizoo model with {parameters:,} parameters. It gives each pixel of a hyperspectral "
        f"scene with {bands} one of {model.num_classes} classes.",
        _USE,
    ]
    if model.trained_on:
        parts += ["## Training data", _data(model)]
    if model.classes is None:
        parts += ["## Classes", "None yet: the head is untrained."]
    else:
        parts += ["## Classes", _classes(model)]
    if model.accuracy is not None:
        parts += ["## Accuracy", _accuracy(model.accuracy)]
    return parts


def _data(model: HSIModel) -> str:
    lines = []
    for record in model.trained_on:
        source = "a scene of the model's author."
        if entry := catalogue().get(record.dataset or ""):
            source = f"{entry.title}. {entry.credit} Terms: {entry.terms}"
        use = "In pretraining, " * record.pretraining
        lines.append(f"- {use}{len(record.points):,} labelled pixels of {source}")
    lines.append(
        "\nThe checkpoint records these pixels, and hsizoo's accuracy reports leave them out."
    )
    return "\n".join(lines)


def _classes(model: HSIModel) -> str:
    tested = {row["id"]: row for row in (model.accuracy or {}).get("per_class", [])}
    lines = ["| Id | Class | Test pixels | Accuracy |", "|---:|---|---:|---:|"]
    for id_, name in model.class_names.items():
        row = tested.get(id_, {})
        figures = f"{row['pixels']:,} | {row['accuracy']:.2%}" if row.get("pixels") else "- | -"
        lines.append(f"| {id_} | {markdown_text(name)} | {figures} |")
    return "\n".join(lines)


def _accuracy(accuracy: dict[str, Any]) -> str:
    lines = [
        f"{accuracy['protocol']} Scored on {accuracy['pixels']:,} pixels.\n",
        "| Classifier | OA | AA | Kappa |",
        "|---|---:|---:|---:|",
    ]
    for name, row in {"This model": accuracy, **accuracy["references"]}.items():
        kappa = "-" if row["kappa"] is None else f"{row['kappa']:.4f}"
        lines.append(f"| {name} | {row['oa']:.2%} | {row['aa']:.2%} | {kappa} |")
    return "\n".join(lines)
