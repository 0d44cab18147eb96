"""What is known about each public scene, as listed in catalogue.toml."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class RemoteFile:
    """A file to download, and the addresses to try in turn."""

    name: str
    sha256: str
    urls: list[str]


@dataclass(frozen=True)
class Dataset:
    """A public scene. Its `files` are the cube and the labels; without any, it is bundled."""

    title: str
    sensor: str
    credit: str
    terms: str
    classes: dict[str, str]
    preset: str | None = None
    wavelengths: list[float] | None = None
    files: list[RemoteFile] = field(default_factory=list)


@cache
def catalogue() -> dict[str, Dataset]:
    """The data sets by name."""
    with Path(__file__).with_suffix(".toml").open("rb") as file:
        entries = tomllib.load(file)
    return {
        name: Dataset(**entry | {"files": [RemoteFile(**row) for row in entry.get("files", [])]})
        for name, entry in entries.items()
    }
