"""Fetching a checkpoint from the Hugging Face Hub, and saying in one line why that failed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hsizoo.errors import HSIZooError
from hsizoo.models.checkpoint import CONFIG, WEIGHTS, read_config

PREFIX = "hf-hub:"
LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN."


def is_repository(name: str) -> bool:
    """Whether a name has the form org/name."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name, re.ASCII))


def download(address: str) -> Path:
    """The cached folder of `"hf-hub:org/name[@revision]"`. Only config and weights are fetched."""
    from huggingface_hub import hf_hub_download

    repository, _, revision = address.removeprefix(PREFIX).partition("@")
    with hub_errors(address):
        folder = Path(hf_hub_download(repository, CONFIG, revision=revision or None)).parent
        read_config(folder, address)  # before the weights, which may be somebody's gigabytes
        hf_hub_download(repository, WEIGHTS, revision=folder.name)  # the config's own commit
    return folder


@contextmanager
def hub_errors(address: str) -> Iterator[None]:
    """Turn the client's errors into one line. It quotes no header, so it cannot hold a token."""
    from huggingface_hub import errors

    causes = {
        errors.HFValidationError: "is not a repository's name. Write it like org/name.",
        errors.GatedRepoError: f"is gated. Ask for access on its page. {LOG_IN}",
        errors.RepositoryNotFoundError: f"does not exist, or is private. {LOG_IN}",
        errors.RevisionNotFoundError: "names a revision that the repository does not have.",
        errors.LocalEntryNotFoundError: "is not in the cache, and the Hub cannot be reached.",
        errors.EntryNotFoundError: f"is not an hsizoo model: it lacks {CONFIG} or {WEIGHTS}.",
        errors.OfflineModeIsEnabled: "cannot be reached while HF_HUB_OFFLINE is set.",
    }
    try:
        yield
    except HSIZooError:
        raise
    except Exception as error:  # each version of the client has another HTTP library's errors
        cause = next((text for kind, text in causes.items() if isinstance(error, kind)), None)
        status = getattr(getattr(error, "response", None), "status_code", None)
        if cause is None and status in (401, 403):
            cause = f"is refused to your token, which is wrong or lacks the right. {LOG_IN}"
        elif cause is None:
            detail = f"HTTP {status}" if status else type(error).__name__
            detail = getattr(error, "strerror", None) or detail
            cause = f"could not be transferred ({detail}). Check the connection, and try again."
        raise HSIZooError(f"{address} {cause}") from None
