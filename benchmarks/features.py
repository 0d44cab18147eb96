"""The time and memory of every feature, through Python and through the command line."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from cubes import FORMATS, INPUTS, Cube
from machine import Cost, call, command, table

import hsizoo
from hsizoo.io.describe import describe
from hsizoo.io.maps import MapHeader, open_map, read_map
from hsizoo.plots.quicklook import save_quicklook


def startup(folder: Path) -> None:
    lines = ["--help", "info indian_pines", "list", f"predict indian_pines -o {folder}/map.png"]
    lines.append(f"export dbaie_ip -o {folder}/model.onnx")
    shown = (line.replace(f"{folder}/", "") for line in lines)
    costs = (command(*line.split()) for line in lines)
    table(["Command", "Cost"], zip((f"`hsizoo {line}`" for line in shown), costs, strict=True))


def formats(folder: Path) -> None:
    table(["Step", "Cost"], _formats(folder))


def _formats(folder: Path) -> Iterator[tuple[str, Cost]]:
    for kind in FORMATS:
        path = Cube(400, 400, 200, kind).write(folder)
        for _ in range(2):  # the first time includes imports
            cost = call(lambda path=path: hsizoo.load_scene(path).read())[1]
        yield f"Read a 64 MB cube, .{kind}", cost
    cube = Cube(1000, 1000, 3, "bil")
    path = cube.write(folder)
    for suffix in (".csv", ".gpkg", ".tif", ".npy"):
        labels = cube.write_labels(folder / f"labels{suffix}")
        for _ in range(2):
            scene, cost = call(hsizoo.load_scene, path, labels)
        yield f"Read labels for a million pixels, {suffix}", cost
    values = np.kron(cube.fields + 1, np.ones((20, 20), np.uint8))[:1000, :1000].astype(np.uint8)

    def write(target: Path) -> None:
        header = MapHeader("model", scene.classes, values.shape, scene.grid)
        with open_map(target, scene, header, ()) as put:
            put(scene.source.extent, values)

    for suffix in (".tif", ".img", ".npy", ".png"):
        write(folder / f"first{suffix}")
        yield f"Write a map of a million pixels, {suffix}", call(write, folder / f"map{suffix}")[1]


def features(folder: Path) -> None:
    columns = []
    for number, cube in enumerate([INPUTS["Small"], *INPUTS.values()]):  # the first warms up
        (own := folder / str(number)).mkdir()
        path, labels = cube.write(own), cube.write_labels(own / "labels.csv")
        columns.append(dict(_python(path, labels, own)))
        if number:
            columns[-1].update(_commands(path, labels, own))
        path.unlink()
    table(["Step", *INPUTS], ([step, *(c[step] for c in columns[1:])] for step in columns[1]))


def _python(path: Path, labels: Path, folder: Path) -> Iterator[tuple[str, Cost]]:
    yield "Open and describe", call(lambda: describe(hsizoo.load_scene(path, labels)))[1]
    scene = hsizoo.load_scene(path, labels)
    split, cost = call(hsizoo.split_labels, scene, 0.7)
    yield "`split_labels`", cost
    model, cost = call(hsizoo.fit, "scalemix_base", scene, split.train)
    yield "`fit`", cost
    out, cost = call(hsizoo.predict, model, hsizoo.load_scene(path), folder / "map.tif")
    yield "`predict`", cost
    yield "`evaluate`", call(hsizoo.evaluate, out, scene, references=True)[1]
    raster = read_map(out)[0]
    values = raster.stored(raster.extent)[..., 0]
    yield "`plot_map`", call(lambda: hsizoo.plot_map(values, scene).savefig(BytesIO()))[1]
    yield "Quicklook", call(save_quicklook, folder / "look.png", scene)[1]


def _commands(path: Path, labels: Path, folder: Path) -> Iterator[tuple[str, Cost]]:
    model, out = folder / "model", folder / "map.tif"
    yield "`hsizoo info`", command("info", path, "--labels", labels)
    yield "`hsizoo train`", command("train", path, "--labels", labels, "-o", model)
    yield "`hsizoo predict`", command("predict", path, "-m", model, "-o", out)
    np.save(folder / "all.npy", read_map(out)[0].read(read_map(out)[0].extent)[..., 0])
    yield "`hsizoo evaluate`", command("evaluate", out, "--labels", folder / "all.npy")


def large(folder: Path) -> None:
    table(["Cube", "Pixels", "`info`", "`train`", "`predict`"], _large(folder))


def _large(folder: Path) -> Iterator[tuple[object, ...]]:
    for title, cube in [
        ("ENVI BSQ, 4 GB", Cube(5000, 2000, 200, "bsq")),
        ("GeoTIFF, 1 GB", Cube(1250, 2000, 200, "tif")),
    ]:
        path, labels = cube.write(folder), cube.write_labels(folder / "labels.csv")
        yield (
            title,
            f"{cube.rows * cube.cols:,}",
            command("info", path),
            command("train", path, "--labels", labels, "-o", folder / "model", "--overwrite"),
            command("predict", path, "-m", folder / "model", "-o", folder / "map.tif"),
        )
        path.unlink()
