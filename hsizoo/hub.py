"""`push_to_hub`: publishing a model on the Hugging Face Hub."""

import json
import re
import tempfile
from pathlib import Path

from hsizoo import __version__
from hsizoo.console import notice
from hsizoo.errors import HSIZooError
from hsizoo.models.checkpoint import write_checkpoint
from hsizoo.models.registry import ModelSource, as_model
from hsizoo.models.remote import LOG_IN, PREFIX, hub_errors, is_repository

_PATH = re.compile(r'"(/|~|\\\\|[A-Za-z]:[\\/])[^"]')  # at the start of a JSON string


def push_to_hub(
    model: ModelSource, repo_id: str, *, private: bool = True, sensor: str | None = None
) -> str:
    """Upload a model's config, its weights and a generated card, and return the repository's URL.

    The three files are written afresh from the model, so nothing else in its folder goes along. No
    licence is stated. The token is that of `hf auth login`, or `HF_TOKEN`.

    Args:
        model: A model, a preset's name or a model folder.
        repo_id: `"org/name"`. The repository is created if need be.
        private: Set to `False` to let anybody see it. Otherwise a repository that is public
            already is refused.
        sensor: The sensor's name, for the card. That of a public data set is known.

    Example:
        ```python
        push_to_hub("model", "my-lab/crops", sensor="HySpex VNIR-1800")
        model = load_model("hf-hub:my-lab/crops")
        ```
    """
    from huggingface_hub import CommitOperationAdd, HfApi, get_token

    repo_id, model = repo_id.removeprefix(PREFIX), as_model(model)
    if not is_repository(repo_id):
        raise HSIZooError(f"A repository's name is written like org/name, unlike {repo_id!r}.")
    for key, value in model.model_args.items():
        if _PATH.search(json.dumps(value, default=str)):
            raise HSIZooError(f"The model's argument {key} holds a local path. Leave it out.")
    if not get_token():
        raise HSIZooError(f"Pushing takes a Hugging Face token with write access. {LOG_IN}")
    api, address = HfApi(library_name="hsizoo", library_version=__version__), PREFIX + repo_id
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(model, Path(folder), address, sensor)
        files = [CommitOperationAdd(file.name, file) for file in sorted(Path(folder).iterdir())]
        with hub_errors(address):
            url = api.create_repo(repo_id, private=private, exist_ok=True)
            hidden = api.repo_info(repo_id).private  # an existing repository keeps its visibility
            if private and not hidden:
                raise HSIZooError(
                    f"{repo_id} exists and is public. Choose another name, or publish with "
                    "--public (private=False)."
                )
            api.create_commit(repo_id, files, commit_message=f"Upload with hsizoo {__version__}")
    if hidden and not private:
        notice(f"{repo_id} was private already, and stays so. Change that in its settings.")
    return str(url)
