"""Finding a data set's files: in the user's folder, in the cache, or by a checked download."""

import os
from pathlib import Path
from typing import Any

from hsizoo.console import progress
from hsizoo.datasets.catalogue import RemoteFile
from hsizoo.errors import HSIZooError


def fetch(file: RemoteFile) -> Path:
    """The path of a file. One in `HSIZOO_DATA` is used as it is; one in the cache is checked."""
    own = Path(folder).expanduser() if (folder := os.environ.get("HSIZOO_DATA")) else None
    if own is not None and (own / file.name).is_file():
        return own / file.name

    import pooch

    cache = Path(os.environ.get("HSIZOO_CACHE") or pooch.os_cache("hsizoo")).expanduser()
    mirror = os.environ.get("HSIZOO_MIRROR")
    urls = [f"{mirror.rstrip('/')}/{file.name}"] if mirror else file.urls
    pooch.get_logger().setLevel("WARNING")
    for url in urls:
        try:
            checksum = f"sha256:{file.sha256}"
            return Path(pooch.retrieve(url, checksum, file.name, cache, downloader=_download))
        except OSError as error:  # which the errors of requests are too
            response = getattr(error, "response", None)
            cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        except ValueError:
            cause = "wrong checksum"
    place = own or f"{cache}, or in a folder that you name in HSIZOO_DATA"
    raise HSIZooError(
        f"Could not download {file.name} ({cause}). Fetch it from {' or '.join(file.urls)} "
        f"and put it in {place}."
    )


def _download(url: str, target: str, _pooch: Any) -> None:
    """A pooch downloader with our progress bar."""
    import requests

    with requests.get(url, stream=True, timeout=30) as response, open(target, "wb") as file:
        response.raise_for_status()
        size = int(response.headers.get("content-length", 0))
        with progress(f"Downloading {url.rpartition('/')[2]}", size) as advance:
            for chunk in response.iter_content(2**16):
                advance(file.write(chunk))
