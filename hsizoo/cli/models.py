"""`hsizoo list`."""

from typing import Annotated, Any

import typer

from hsizoo.cli.common import AsJSON, print_json


def list_(
    pattern: Annotated[str, typer.Argument(help="A wildcard pattern, such as 'dbaie*'.")] = "",
    pretrained: Annotated[bool, typer.Option("--pretrained", help="Only presets.")] = False,
    as_json: AsJSON = False,
) -> None:
    """List the architectures, and the presets that come with weights."""
    from hsizoo.models import list_models

    rows = [_row(name) for name in list_models(pattern, pretrained)]
    if as_json:
        return print_json(rows)
    print(f"{'Name':20}{'Bands':>6}{'Classes':>9}  Weights")
    for row in rows:
        weights = f"trained on {', '.join(row['trained_on'])}" if row["pretrained"] else "none"
        print(f"{row['name']:20}{row['bands'] or 'any':>6}{row['classes'] or 'any':>9}  {weights}")


def _row(name: str) -> dict[str, Any]:
    from hsizoo.models.registry import is_architecture, load_model

    model = None if is_architecture(name) else load_model(name)
    return {
        "name": name,
        "pretrained": model is not None,
        "bands": model.in_chans if model and model.classes else None,
        "classes": model.num_classes if model and model.classes else None,
        "trained_on": [record.dataset for record in model.trained_on] if model else [],
    }
