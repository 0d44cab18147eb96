"""`hsizoo push`."""

from typing import Annotated

import typer

from hsizoo.cli import common
from hsizoo.errors import HSIZooError


def push(
    model: Annotated[str | None, typer.Argument(help="A model folder or a preset.")] = None,
    repository: Annotated[str | None, typer.Argument(help="Its name on the Hub: org/name.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Let anybody see it.")] = False,
    sensor: Annotated[str | None, typer.Option(help="The sensor's name, for the card.")] = None,
    presets: Annotated[
        str | None,
        typer.Option(metavar="NAMESPACE", help="Instead, push each preset to NAMESPACE/its_name."),
    ] = None,
    as_json: common.AsJSON = False,
) -> None:
    """Upload a model's config, weights and card to the Hugging Face Hub, privately by default."""
    import hsizoo
    from hsizoo.console import notice

    if presets and not (model or sensor):
        targets = {name: f"{presets}/{name}" for name in hsizoo.list_models(pretrained=True)}
    elif model and repository and not presets:
        targets = {model: repository}
    else:
        raise HSIZooError("Give a model and a repository, or only --presets NAMESPACE.")
    urls = {}
    for source, target in targets.items():
        urls[target] = hsizoo.push_to_hub(source, target, private=not public, sensor=sensor)
        if not as_json:
            print(urls[target], flush=True)
        notice(f"Load it as hf-hub:{target.removeprefix('hf-hub:')}")
    if as_json:
        common.print_json(urls)
