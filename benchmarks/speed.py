"""Times every feature, and prints the tables of docs/speed.md. Needs Linux and 5 GB of disk."""

import argparse
import logging
import tempfile
from pathlib import Path

from features import features, formats, large, startup
from rates import models, originals

PARTS = {part.__name__: part for part in (originals, startup, features, large, formats, models)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    logging.getLogger("hsizoo").setLevel(logging.ERROR)
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
