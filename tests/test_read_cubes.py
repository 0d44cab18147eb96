import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from rasters import CUBE, LABELS, MAP_INFO, TRANSFORM, WAVELENGTHS, listed, write_envi, write_tiff
from scipy.io import savemat

from hsizoo import HSIZooError, Scene, load_scene, predict
from hsizoo.data.tiles import Tile, cover, reading_shape
from hsizoo.io.load import load_labels


def edit(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new))
    return path


def write_mat73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = array.T
            file[name].attrs["MATLAB_class"] = np.bytes_(array.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize(
    ("data", "header"),
    [
        ("x.img", "x.hdr"),
        ("x.img", "x.img.hdr"),
        ("X.IMG", "X.HDR"),
        ("x", "x.hdr"),
        ("a.b.rad", "a.b.hdr"),
    ],
)
def test_envi_by_either_name(tmp_path, data, header):
    write_envi(tmp_path / data, header=tmp_path / header)
    for name in (data, header):
        assert_array_equal(load_scene(tmp_path / name).read(), CUBE)


@pytest.mark.parametrize("seed", range(18))
def test_any_envi_layout_round_trips(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dtype = rng.choice(["uint8", "int16", "uint16", "float32", "float64"])
    cube = rng.uniform(1, 255, rng.integers(1, 20, 3)).astype(dtype)
    layout = {"interleave": ("bsq", "bil", "bip")[seed % 3], "big": seed % 2, "offset": seed * 7}
    scene = load_scene(write_envi(tmp_path / "x.img", cube, **layout))
    assert scene.read().dtype == np.dtype("=f4")
    assert_array_equal(scene.read(), cube.astype("f4"))
    padded = np.pad(cube.astype("f4"), ((2, 2), (2, 2), (0, 0)), constant_values=np.nan)
    for tile in cover(scene.shape, 7, 7):
        grown = Tile(*(slice(span.start, span.stop + 4) for span in tile))
        assert_array_equal(scene.read(tile, halo=2), padded[grown])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\n", b"\r\n"),
        (b"wavelength =", b"Wavelength\t="),
        (b"byte order", b"BYTE ORDER"),
        (b"ENVI\n", b"\xef\xbb\xbfENVI\n"),
        (b"ENVI\n", b"ENVI\n; lines = 3\n"),
        (b"byte order", b"; see = {here\nbyte order"),
        (b"byte order", b"description = {\n bands = 3, a\n}\nbyte order"),
        (b"byte order", b"fwhm = {" + b"9.5, " * 3000 + b"}\nbyte order"),
        (b"0.25, ", b"0.25,\n  "),
        (b"420.25, ", b"420.25,\n; detector 2, from 430\n"),
        (b"510.25}", b"510.25,\n}"),
        (b"byte order", b"sensor type = 5 \xb5m\nbyte order"),
    ],
)
def test_headers_as_users_save_them(tmp_path, old, new):
    header = write_envi(
        tmp_path / "x.img", CUBE, listed("wavelength", WAVELENGTHS), MAP_INFO, big=True
    )
    scene = load_scene(edit(header, old, new))
    assert_array_equal(scene.read(), CUBE)
    assert_array_equal(scene.wavelengths, WAVELENGTHS)
    assert scene.grid.transform == tuple(TRANSFORM)[:6]


@pytest.mark.parametrize("factor", [1, 1e-3])
@pytest.mark.parametrize("unit", [b"", b"Unknown", b"Micrometers", b"\xb5m", b"Nanometers"])
def test_wavelengths_come_in_nm_to_the_last_digit(tmp_path, factor, unit):
    header = write_envi(tmp_path / "x.img", CUBE, listed("wavelength", WAVELENGTHS * factor))
    header.write_bytes(header.read_bytes() + (b"wavelength units = " + unit) * bool(unit))
    assert_allclose(load_scene(header).wavelengths, WAVELENGTHS, atol=1e-6)


def test_other_places_and_forms_of_wavelengths(tmp_path):
    def envi(*lines):
        return load_scene(write_envi(tmp_path / "x.img", CUBE, *lines)).wavelengths

    def tiff(change):
        def each_band(target):
            for band, centre in enumerate(WAVELENGTHS, start=1):
                change(target, band, centre)

        return load_scene(write_tiff(tmp_path / "x.tif", edit=each_band)).wavelengths

    assert envi(listed("wavelength", range(1, 13))) is None
    assert envi() is None
    for found in (
        envi(listed("wavelength", 1e7 / WAVELENGTHS), "wavelength units = Wavenumber"),
        envi(listed("band names", [f"Band ({centre} Nanometers)" for centre in WAVELENGTHS])),
        tiff(lambda file, band, nm: file.update_tags(band, WAVELENGTH=nm / 1000)),
        tiff(lambda file, band, nm: file.set_band_description(band, f"B{band} {nm} nm")),
        tiff(
            lambda file, band, nm: file.update_tags(band, "IMAGERY", CENTRAL_WAVELENGTH_UM=nm / 1e3)
        ),
    ):
        assert_allclose(found, WAVELENGTHS)


def test_a_stale_sidecar_does_not_override_the_header(tmp_path):
    header = write_envi(tmp_path / "x.img", CUBE, listed("wavelength", WAVELENGTHS + 5), MAP_INFO)
    with rasterio.open(tmp_path / "x.img") as dataset:
        dataset.stats()
    assert (tmp_path / "x.img.aux.xml").exists()
    write_envi(tmp_path / "x.img", CUBE, listed("wavelength", WAVELENGTHS))
    assert_array_equal(load_scene(header).wavelengths, WAVELENGTHS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b", 510.25", b"", "11 wavelengths for 12 bands"),
        (b"interleave = bil\n", b"", "no 'interleave' line"),
        (b"bil", b"bli", "bsq, bil or bip"),
        (b"lines = 30", b"lines = 31", "30,240 bytes.*31,248.*cut short"),
        (b"lines = 30", b"lines = 999999999999", "cut short"),
        (b"data type = 2", b"data type = 1", "data type is wrong"),
        (b"samples = 42", b"samples = many", "'samples'.*must hold numbers"),
        (b"510.25}", b"510.25", "no closing brace"),
        (b"400.25", b"400,25", "13 wavelengths"),
        (b"ENVI", b"", "not an ENVI header"),
        (b"byte order", b"bbl = {1, 0}\nbyte order", "2 values, not 12"),
        (b"byte order", b"file compression = 1\nbyte order", "file compression"),
    ],
)
def test_a_faulty_header_is_named(tmp_path, old, new, message):
    header = write_envi(tmp_path / "x.img", CUBE, listed("wavelength", WAVELENGTHS))
    with pytest.raises(HSIZooError, match=message):
        load_scene(edit(header, old, new))


def test_a_header_needs_exactly_one_data_file(tmp_path):
    header = write_envi(tmp_path / "x.img")
    write_tiff(tmp_path / "x.tif", CUBE[:5])
    assert load_scene(tmp_path / "x.tif").shape == (5, 42, 12)
    (tmp_path / "x.dat").touch()
    with pytest.raises(HSIZooError, match=r"x\.dat and x\.img"):
        load_scene(header)
    for name in ("x.dat", "x.img"):
        (tmp_path / name).unlink()
    with pytest.raises(HSIZooError, match="no data file"):
        load_scene(header)


def test_scaled_integers_and_floats_give_the_same_map(tmp_path, model):
    def scaled(target):
        target.scales, target.offsets = [0.25] * 12, [100] * 12

    gains = [listed("data gain values", [0.25] * 12), listed("data offset values", [100] * 12)]
    border = np.pad(np.ones((30, 40, 1), np.int16), ((0, 0), (2, 0), (0, 0)))
    expected = predict(model, CUBE * border)
    for path in (
        write_envi(tmp_path / "a.img", CUBE * 4 * border, "reflectance scale factor = 4"),
        write_envi(tmp_path / "b.img", (CUBE - 100) * 4 * border, *gains),
        write_tiff(tmp_path / "c.tif", (CUBE - 100) * 4 * border, scaled),
    ):
        scene = load_scene(path)
        assert_array_equal(scene.read()[:, 2:], CUBE[:, 2:])
        assert_array_equal(predict(model, scene), expected)


def test_bad_bands_are_left_out_before_pixels_are_masked(tmp_path):
    cube = CUBE.copy()
    cube[..., 3], cube[::2, :, 5], cube[..., 7], cube[0, 0] = -32768, -32768, 1, -32768
    lines = ("data ignore value = -32768", listed("bbl", [0] + [1] * 11))
    scene = load_scene(write_envi(tmp_path / "x.img", cube, *lines))
    assert scene.shape == (30, 42, 12)
    assert np.flatnonzero(~scene.usable_bands).tolist() == [0, 3, 5, 7]
    assert np.argwhere(~scene.with_data(np.ones((30, 42), bool))).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"},
        {"interleave": "band"},
    ],
)
def test_geotiff_with_no_data_and_a_mask(tmp_path, layout):
    cube, mask = CUBE.copy(), np.ones((30, 42), bool)
    cube[1, 2], mask[3, 4] = -1, False
    path = write_tiff(
        tmp_path / "x.tif", cube, lambda file: file.write_mask(mask), nodata=-1, **layout
    )
    scene = pickle.loads(pickle.dumps(load_scene(path)))
    assert np.argwhere(np.isnan(scene.read()).all(-1)).tolist() == [[1, 2], [3, 4]]
    assert_array_equal(scene.read()[4:], CUBE[4:])


def test_a_tiff_with_an_envi_header_of_its_own(tmp_path):
    write_tiff(tmp_path / "x.tif")
    lines = (
        "ENVI",
        "file type = TIFF",
        "reflectance scale factor = 2",
        listed("wavelength", WAVELENGTHS),
    )
    (tmp_path / "x.hdr").write_text("\n".join(lines))
    for name in ("x.tif", "x.hdr"):
        scene = load_scene(tmp_path / name)
        assert_array_equal(scene.read(), CUBE / 2)
        assert_array_equal(scene.wavelengths, WAVELENGTHS)


def test_a_truncated_geotiff_is_refused_on_opening(tmp_path):
    path = write_tiff(tmp_path / "x.tif")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(HSIZooError, match="cut short"):
        load_scene(path)


def test_a_rotated_grid_keeps_all_six_terms(tmp_path):
    rotated = TRANSFORM @ rasterio.Affine.rotation(25) @ rasterio.Affine.shear(5)
    assert (
        load_scene(write_tiff(tmp_path / "x.tif", transform=rotated)).grid.transform
        == tuple(rotated)[:6]
    )
    header = write_envi(tmp_path / "x.img", CUBE, MAP_INFO.replace("}", ", rotation=30}"))
    with rasterio.open(tmp_path / "x.img") as dataset:
        assert load_scene(header).grid.transform == tuple(dataset.transform)[:6]
        assert dataset.transform.b != 0


@pytest.mark.parametrize(
    "write",
    [
        lambda path: savemat(path, {"whatever": CUBE, "gt": LABELS, "wl": WAVELENGTHS}),
        lambda path: savemat(path, {"s": {"cube": CUBE, "gt": LABELS, "Wavelength": WAVELENGTHS}}),
        lambda path: write_mat73(path, x=CUBE, gt=LABELS.astype("int32"), wl=WAVELENGTHS[None]),
        lambda path: savemat(path, {"x": CUBE.transpose(2, 0, 1), "gt": LABELS, "wl": WAVELENGTHS}),
    ],
)
def test_a_mat_file_with_cube_labels_and_wavelengths(tmp_path, write):
    write(tmp_path / "x.mat")
    scene = load_scene(tmp_path / "x.mat")
    assert_array_equal(scene.read(), CUBE)
    assert_array_equal(scene.labels, LABELS)
    assert_array_equal(scene.wavelengths, WAVELENGTHS)
    assert load_scene(tmp_path / "x.mat", False).labels is None


def test_a_mat_cube_keeps_its_axes_of_length_one(tmp_path):
    savemat(tmp_path / "old.mat", {"x": CUBE[:1]})
    write_mat73(tmp_path / "new.mat", x=CUBE[:1])
    assert [load_scene(tmp_path / name).shape for name in ("old.mat", "new.mat")] == [
        (1, 42, 12)
    ] * 2


def test_several_fitting_variables_are_listed_with_the_option(tmp_path):
    np.savez(path := tmp_path / "x.npz", raw=CUBE, fixed=CUBE + 1, train=LABELS, test=LABELS * 2)
    with pytest.raises(HSIZooError, match=r"raw \(30, 42, 12\), fixed.*--variable"):
        load_scene(path)
    with pytest.raises(HSIZooError, match=r"train \(30, 42\), test.*--label-field"):
        load_scene(path, variable="fixed")
    scene = load_scene(path, variable="fixed", label_field="test")
    assert_array_equal(scene.read(), CUBE + 1)
    assert_array_equal(scene.labels, LABELS * 2)


@pytest.mark.parametrize("order", "CF")
def test_a_bands_first_array(tmp_path, order):
    first = np.asarray(CUBE.transpose(2, 0, 1), order=order)
    np.save(path := tmp_path / "x.npy", first)
    np.save(tmp_path / "labels.npy", LABELS)
    assert load_scene(path).shape == Scene(first).shape == (12, 30, 42)
    for scene in (
        load_scene(path, tmp_path / "labels.npy"),
        load_scene(path, write_tiff(tmp_path / "labels.tif", LABELS.astype("int16"))),
        load_scene(path, wavelengths=WAVELENGTHS),
        load_scene(path, band_axis=0),
        Scene(first, LABELS),
        Scene(first, wavelengths=WAVELENGTHS),
        Scene(first, band_axis=0),
    ):
        assert_array_equal(scene.read(), CUBE)


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_nothing_is_unpickled(tmp_path, name):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (np.save if name == "x.npy" else np.savez)(tmp_path / name, np.array([Marker()]))
    with pytest.raises(HSIZooError, match="Cannot read"):
        load_scene(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_xarray(tmp_path):
    array = xarray.DataArray(
        CUBE, dims=("y", "x", "band"), coords={"wavelength": ("band", WAVELENGTHS / 1e3)}
    )
    for order in (("y", "x", "band"), ("band", "y", "x"), ("x", "band", "y")):
        scene = Scene(array.transpose(*order))
        assert_array_equal(scene.read(), CUBE)
        assert_allclose(scene.wavelengths, WAVELENGTHS)
    scene = Scene(rioxarray.open_rasterio(write_tiff(tmp_path / "x.tif"))[:, 5:])
    assert_array_equal(scene.read(), CUBE[5:])
    assert scene.grid.transform == (2, 0, 400_000, 0, -2, 5_799_990)


@pytest.mark.parametrize("name", ["EMIT_L2A.nc", "PRS_L2D.he5", "tanager.h5"])
def test_hdf5_products_are_pointed_to_xarray(tmp_path, name):
    with h5py.File(tmp_path / name, "w") as file:
        file["reflectance"] = CUBE
    with pytest.raises(HSIZooError, match="xarray"):
        load_scene(tmp_path / name)


@pytest.mark.parametrize("name", ["x.tif", "x.mat", "x.npy", "x.npz", "x.img", "x.hdr"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 20])
def test_a_file_that_is_not_what_it_says(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HSIZooError, match=name) as caught:
        load_scene(tmp_path / name)
    assert "\n" not in str(caught.value)


def test_limits_are_checked_before_anything_is_loaded(tmp_path, monkeypatch):
    profile = {"dtype": "uint8", "tiled": True, "sparse_ok": True, "transform": TRANSFORM}
    rasterio.open(tmp_path / "x.tif", "w", "GTiff", 40_000, 40_000, 2, **profile).close()
    with pytest.raises(HSIZooError, match="limit is 1,000,000,000"):
        load_scene(tmp_path / "x.tif")
    monkeypatch.setattr("hsizoo.io.arrays.MAX_LOADED_BYTES", 20_000)
    savemat(tmp_path / "x.mat", {"x": CUBE * 0}, do_compression=True)
    np.savez_compressed(tmp_path / "x.npz", CUBE * 0)
    for name in ("x.mat", "x.npz"):
        with pytest.raises(HSIZooError, match="loaded whole"):
            load_scene(tmp_path / name)


@pytest.mark.parametrize("seed", range(30))
def test_tiles_are_bounded_and_follow_the_files_blocks(seed):
    rng = np.random.default_rng(seed)
    rows, cols = (10 ** rng.uniform(0, 4.4, 2)).astype(int).tolist()
    bands = int(10 ** rng.uniform(0, 3.6))
    block = [(1, 1), (1, cols), (rows, 1), (256, 256), (rows, cols)][seed % 5]
    height, width = reading_shape((rows, cols, bands), block)
    assert 0 < min(height, rows) * width * bands <= 2**25
    if max(block[0], 24) * max(block[1], 24) * max(bands, 64) <= 2**25:
        assert height % block[0] == 0 or height >= rows
        assert width % block[1] == 0 or width == cols


SAMPLES = Path(os.environ.get("HSIZOO_SAMPLES", "/nonexistent"))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs real files in HSIZOO_SAMPLES")
def test_real_files():
    jasper = load_scene(SAMPLES / "jasperRidge2_R198.hdr")
    assert (jasper.shape, jasper.wavelengths[0]) == ((100, 100, 198), pytest.approx(399.37))
    assert [jasper.read().min(), jasper.read().max()] == pytest.approx([-0.0448, 0.5437])
    samson = load_scene(SAMPLES / "samson_1.img.hdr")
    assert (samson.shape, samson.wavelengths[0].round(2)) == ((95, 95, 156), 400.94)
    assert samson.grid.transform[2] == 612730.91
    tile = SAMPLES / "enmap_potsdam_tile_96_96"
    enmap = load_scene(f"{tile}.tif", f"{tile}_labels.tif")
    assert (enmap.shape, enmap.wavelengths[0], enmap.classes.ids) == (
        (32, 32, 224),
        418.24,
        (1, 2, 3, 4),
    )
    assert (np.flatnonzero(~enmap.usable_bands) + 1).tolist() == list(range(130, 136))
    assert rasterio.CRS.from_wkt(enmap.grid.crs).to_epsg() == 32633
    assert np.nanmax(enmap.read()) < 1
    erdas = load_labels(SAMPLES / "92AV3GT.GIS", (145, 145), None)
    assert erdas.classes.ids == tuple(range(1, 17))
    assert load_scene(SAMPLES / "Curtain.mat").shape == (128, 160, 90)
