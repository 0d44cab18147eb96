"""Peak memory and time of the commands, on synthetic cubes of growing size. Needs Linux."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BANDS, WIDTH, FIELD = 200, 2000, 50
FORMATS = {
    "envi-bsq": {"driver": "ENVI", "interleave": "bsq"},
    "envi-bil": {"driver": "ENVI", "interleave": "bil"},
    "geotiff": {
        "driver": "GTiff",
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
        "bigtiff": "yes",
    },
}


def register_cheap_model() -> None:
    """A linear model of 3 x 3 windows, so that reading and writing are what is timed."""
    from hsizoo import PatchModel, register_model

    @register_model("cheap")
    class Cheap(PatchModel):
        def __init__(self, in_chans, num_classes):
            super().__init__(in_chans, num_classes, patch_size=3)
            self.num_features = in_chans
            self.reset_classifier(num_classes)

        def forward_windows(self, x):
            return x.mean(dim=(2, 3))


def write_scene(path: str, kind: str, rows: str) -> None:
    """Square fields of four classes, and a CSV that labels 40 of the fields."""
    import rasterio

    rng, height = np.random.default_rng(0), int(rows)
    spectra = rng.integers(1000, 4000, (BANDS, 4), dtype=np.int16)
    fields = rng.integers(0, 4, (height // FIELD + 1, WIDTH // FIELD))
    noise = rng.integers(0, 256, (BANDS, 256, WIDTH), dtype=np.int16)
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 4e5, 0, -2, 5e6)}
    with rasterio.open(
        path, "w", width=WIDTH, height=height, count=BANDS, dtype="int16", **grid, **FORMATS[kind]
    ) as target:
        for top in range(0, height, 256):
            lines = np.arange(top, min(top + 256, height))
            strip = spectra[:, fields[lines // FIELD].repeat(FIELD, axis=1)]
            strip += np.roll(noise, top // 256, axis=0)[:, : len(lines)]
            target.write(strip, window=((top, top + len(lines)), (0, WIDTH)))
    lines = ["row,column,class"]
    for row, col in rng.permutation(np.argwhere(fields[:-1] >= 0))[:40]:
        for down, right in np.ndindex(10, 10):
            lines.append(f"{row * FIELD + down},{col * FIELD + right},{fields[row, col] + 1}")
    Path(path).with_name("labels.csv").write_text("\n".join(lines))


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and peak resident GiB of this script, run as a child."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, __file__, *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.2, 1, 4])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=["envi-bsq", "geotiff"])
    args = parser.parse_args()
    print("| Cube | Pixels | `info` | `train` | `predict` |\n|---|---:|---:|---:|---:|")
    for kind in args.formats:
        for size in args.gigabytes:
            with tempfile.TemporaryDirectory() as name:
                folder, rows = Path(name), round(size * 1e9 / (2 * BANDS * WIDTH))
                cube = folder / ("cube.tif" if kind == "geotiff" else "cube.img")
                measure("write", cube, kind, rows)
                labels, model = folder / "labels.csv", folder / "model"
                results = [
                    measure("hsizoo", "info", cube),
                    measure(
                        "hsizoo", "train", cube, "--labels", labels, "-m", "cheap", "-o", model
                    ),
                    measure("hsizoo", "predict", cube, "-m", model, "-o", folder / "map.tif"),
                ]
            cells = " | ".join(f"{seconds:.1f} s, {peak:.2f} GiB" for seconds, peak in results)
            print(f"| {kind}, {size:g} GB | {rows * WIDTH:,} | {cells} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"]:
        write_scene(*sys.argv[2:])
    elif sys.argv[1:2] == ["hsizoo"]:
        from hsizoo.cli import main as hsizoo

        if sys.argv[2] != "info":
            register_cheap_model()
        sys.exit(hsizoo(sys.argv[2:]))
    else:
        main()
