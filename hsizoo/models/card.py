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

model = hsizoo.load_model("{address}")
scene = hsizoo.load_scene("flight.hdr")
hsizoo.predict(model, scene, "map.tif")
```

The model expects the sensor and the units of its training data. For any other, fine-tune it with
`hsizoo.fit`."""

_BASE = """\
# {architecture}, pretrained

The part of the model that depends on neither the bands nor the classes. It makes no map until it is
given labels:

```sh
hsizoo train flight.hdr --labels fields.gpkg -m {address} -o model
```

On the scenes below, `train` and `fit` leave the pretraining out and start from scratch, so that it
cannot flatter their accuracy."""


def model_card(model: HSIModel, address: str | None = None, sensor: str | None = None) -> str:
    """The card's Markdown. It holds no path, no coordinate and no spectrum.

    Args:
        model: The model.
        address: What loads it, if it is on the Hub.
        sensor: The name of its sensor, if that is not a public data set's.
    """
    last, address = model.history[-1] if model.history else {}, address or "path/to/this/folder"
    if last.get("pretraining"):
        head = _BASE.format(architecture=model.architecture, address=address)
        parts = [head, "## Training data", _data(model)]
    else:
        parts = _classifier(model, address, sensor)
    if command := last.get("command"):
        parts += ["## Remaking these weights", f"```sh\n{command}\n```"]
    return "\n\n".join([_FRONT_MATTER, *parts]) + "\n"


def _classifier(model: HSIModel, address: str, sensor: str | None) -> list[str]:
    entry = catalogue().get(model.trained_on[-1].dataset or "") if model.trained_on else None
    parameters = sum(parameter.numel() for parameter in model.parameters())
    parts = [
        f"# {model.architecture}" + (f" for {entry.title}" if entry else ""),
        f"An hsizoo model with {parameters:,} parameters. It gives each pixel of a hyperspectral "
        f"scene one of {model.num_classes} classes.",
        _USE.format(address=address),
        "## Sensor",
        _sensor(model, sensor or (entry.sensor if entry else "Not named")),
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


def _sensor(model: HSIModel, name: str) -> str:
    text = f"{markdown_text(name)}: {model.in_chans} bands"
    if (centres := model.wavelengths) is None:
        return f"{text} of unknown wavelengths."
    listing = ", ".join(f"{centre:g}" for centre in centres)
    return (
        f"{text} from {centres.min():.0f} to {centres.max():.0f} nm.\n\n"
        f"<details><summary>Band centres in nm</summary>\n\n{listing}\n\n</details>"
    )


def _data(model: HSIModel) -> str:
    lines = []
    for record in model.trained_on:
        source = "a scene of the model's author."
        if entry := catalogue().get(record.dataset or ""):
            source = f"{entry.title} ({entry.sensor}). {entry.credit} Terms: {entry.terms}"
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
        f"{markdown_text(accuracy['protocol'])} Scored on {accuracy['pixels']:,} pixels.\n",
        "| Classifier | OA | AA | Kappa |",
        "|---|---:|---:|---:|",
    ]
    for name, row in {"This model": accuracy, **accuracy["references"]}.items():
        kappa = "-" if row["kappa"] is None else f"{row['kappa']:.4f}"
        lines.append(f"| {name} | {row['oa']:.2%} | {row['aa']:.2%} | {kappa} |")
    return "\n".join(lines)
