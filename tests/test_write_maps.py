import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from rasters import AWKWARD_NAMES, CUBE, TRANSFORM, UTM, write_flight, write_tiff

from hsizoo import HSIZooError, Scene, load_scene, predict
from hsizoo.data.classes import Classes
from hsizoo.data.source import Grid, Source
from hsizoo.data.tiles import cover
from hsizoo.io import gdal
from hsizoo.io.load import load_labels
from hsizoo.io.maps import MapHeader, open_map, read_map


def write_map(path, values, classes, transform=TRANSFORM, tile_size=512):
    grid = Grid(tuple(transform)[:6], rasterio.CRS.from_string(UTM).to_wkt())
    scene = Scene(Source(values[..., None], grid=grid))
    with open_map(
        path, scene, MapHeader("m", classes, values.shape, grid, np.argwhere(values)[::3]), ()
    ) as write:
        for tile in cover(scene.shape, tile_size, tile_size):
            write(tile, values[tile].astype(classes.dtype))
    return grid


@pytest.mark.parametrize("name", ["map.tif", "map.img", "map.npy"])
@pytest.mark.parametrize("seed", range(8))
def test_any_map_round_trips(tmp_path, name, seed):
    rng = np.random.default_rng(seed)
    ids = rng.choice([5, 254, 256, 4000][seed % 4] + 1, 3, replace=False)
    classes = Classes.of(ids, AWKWARD_NAMES)
    values = rng.choice([*ids, classes.nodata], rng.integers(4, 300, 2))
    transform = TRANSFORM @ rasterio.Affine.rotation(rng.uniform(-80, 80) * (seed > 3))
    grid = write_map(tmp_path / name, values, classes, transform, int(rng.integers(20, 99)))
    raster, header = read_map(tmp_path / name)
    assert_array_equal(raster.stored(raster.extent)[..., 0], values)
    assert_array_equal(header.training_pixels, np.argwhere(values)[::3])
    assert header.classes == classes
    if name != "map.npy":
        assert raster.grid.transform == pytest.approx(grid.transform, abs=1e-6)
        labels = load_labels(tmp_path / name, values.shape, grid, zero_is_class=True)
        assert labels.classes == classes
        assert_array_equal(labels.values, values)


@pytest.mark.parametrize(
    ("ids", "dtype", "nodata"), [((1, 200), "uint8", 0), ((0, 300), "uint16", 65535)]
)
def test_a_geotiff_is_ready_for_a_gis(tmp_path, ids, dtype, nodata):
    values = np.random.default_rng(0).choice(ids, (300, 1100))
    write_map(
        tmp_path / "map.tif", values, Classes.of(ids, AWKWARD_NAMES[:2], ["#102030", "#ffeedd"])
    )
    with rasterio.open(tmp_path / "map.tif") as map_:
        profile = map_.profile
        assert (map_.count, map_.dtypes[0], map_.nodata) == (1, dtype, nodata)
        assert (profile["tiled"], profile["compress"]) == (True, "deflate")
        assert (map_.crs, map_.transform) == (UTM, TRANSFORM)
        assert map_.colormap(1)[ids[1]] == (0xFF, 0xEE, 0xDD, 255)
        assert map_.overviews(1) == [2, 4]
        assert set(map_.read(1, out_shape=(75, 275)).ravel()) == set(ids)
    assert "&lt;b&gt;&amp;</Category>" in (tmp_path / "map.tif.aux.xml").read_text()
    assert gdal.open_gdal(tmp_path / "map.tif").class_names == dict(
        zip(ids, AWKWARD_NAMES, strict=False)
    )


def test_an_envi_map_is_a_classification_that_gdal_reads(tmp_path):
    classes = Classes.of([1, 2, 3, 5], [*AWKWARD_NAMES, "a, b}\nbands = {9"])
    write_map(tmp_path / "map.hdr", np.full((4, 6), 5), classes)
    text = (tmp_path / "map.hdr").read_text("utf-8")
    assert "file type = ENVI Classification" in text
    assert "hsizoo-" not in text
    source = gdal.open_gdal(tmp_path / "map.img")
    assert (source.shape, source.grid.transform) == ((4, 6, 1), tuple(TRANSFORM)[:6])
    assert [source.class_names[id_] for id_ in (1, 2, 3)] == AWKWARD_NAMES
    assert source.class_names[5].startswith("a")
    assert source.class_colors[5] == classes.color_of[5]


def test_envi_refuses_a_grid_that_it_cannot_hold(tmp_path):
    sheared = TRANSFORM @ rasterio.Affine.shear(20)
    with pytest.raises(HSIZooError, match=r"Write a \.tif"):
        write_map(tmp_path / "map.img", np.ones((40, 60), int), Classes.of([1]), sheared)
    assert list(tmp_path.iterdir()) == []


def test_a_map_lies_on_its_cubes_grid(model, tmp_path):
    rotated = TRANSFORM @ rasterio.Affine.rotation(25) @ rasterio.Affine.shear(5)
    scene = load_scene(write_tiff(tmp_path / "x.tif", CUBE, transform=rotated))
    (tmp_path / "map.tif.ovr").write_bytes(b"stale")
    with rasterio.open(predict(model, scene, tmp_path / "map.tif")) as map_:
        assert (map_.crs, map_.transform) == (UTM, rotated)
        assert map_.read(1).all()
    with rasterio.open(predict(model, scene, tmp_path / "map.tif", proba=True)) as map_:
        assert map_.descriptions == ("Wheat", "Water", "Woods")
    assert not (tmp_path / "map.tif.ovr").exists()


@pytest.mark.parametrize(
    "name", ["flight.hdr", "flight.img", "link.tif", "other.img", "gt.tif", "gt.npy"]
)
def test_a_map_replaces_nothing_but_an_earlier_map(model, tmp_path, name):
    scene = load_scene(write_flight(tmp_path / "flight.dat"))
    write_flight(tmp_path / "other.bil")
    write_tiff(tmp_path / "gt.tif", CUBE[..., 0])
    np.save(tmp_path / "gt.npy", CUBE[..., 0])
    (tmp_path / "link.tif").symlink_to("flight.dat")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(HSIZooError, match=r"is an input|not an earlier map|would clash"):
        predict(model, scene, tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
