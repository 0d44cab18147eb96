import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio import warp
from rasters import (
    AWKWARD_NAMES,
    CUBE,
    LABELS,
    TRANSFORM,
    UTM,
    box,
    listed,
    write_envi,
    write_flight,
    write_tiff,
    write_vector,
)

from hsizoo import HSIZooError, load_scene

SMALL = np.minimum(LABELS, 5).astype(np.uint8)


@pytest.fixture
def cube(tmp_path):
    return write_flight(tmp_path / "flight.img")


@pytest.fixture
def plain_cube(tmp_path):
    return write_envi(tmp_path / "plain.img")


def labelled(scene):
    return {
        tuple(point): scene.class_names[scene.labels[*point]]
        for point in np.argwhere(scene.labels).tolist()
    }


def in_degrees(shape):
    return shapely.transform(
        shape, lambda xy: np.transpose(warp.transform(UTM, "EPSG:4326", *xy.T))
    )


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
def test_ids_stay_as_they_are(cube, tmp_path, dtype):
    assert_array_equal(
        load_scene(cube, write_tiff(tmp_path / "l.tif", LABELS.astype(dtype))).labels, LABELS
    )


def test_fractions_are_refused(cube, tmp_path):
    with pytest.raises(HSIZooError, match="whole numbers"):
        load_scene(cube, write_tiff(tmp_path / "l.tif", LABELS / 8))


def test_what_counts_as_unlabelled(cube, tmp_path):
    path = write_tiff(tmp_path / "l.tif", SMALL, nodata=5)
    assert load_scene(cube, path).classes.ids == (1, 4)
    assert load_scene(cube, path, unlabelled=4).classes.ids == (1,)
    assert load_scene(cube, path, zero_is_class=True).classes.ids == (0, 1, 4)
    lowest = np.finfo("f4").min
    path = write_tiff(
        tmp_path / "f.tif", np.where(LABELS == 4, lowest, LABELS).astype("f4"), nodata=lowest
    )
    assert load_scene(cube, path).classes.ids == (1, 300)


def test_a_finer_shifted_raster_is_aligned(cube, tmp_path):
    fine = np.pad(SMALL.repeat(3, 0).repeat(3, 1), ((6, 0), (0, 9)), constant_values=9)[:, 12:]
    transform = TRANSFORM @ rasterio.Affine.translation(4, -2) @ rasterio.Affine.scale(1 / 3)
    scene = load_scene(cube, write_tiff(tmp_path / "l.tif", fine, transform=transform))
    assert_array_equal(scene.labels, SMALL * (np.arange(42) >= 4))


def test_a_raster_of_the_same_shape_elsewhere_is_moved_not_overlaid(cube, tmp_path):
    path = write_tiff(
        tmp_path / "l.tif", SMALL, transform=TRANSFORM @ rasterio.Affine.translation(0, 10)
    )
    assert_array_equal(load_scene(cube, path).labels, np.pad(SMALL, ((10, 0), (0, 0)))[:30])
    path = write_tiff(
        tmp_path / "l.tif", SMALL, transform=TRANSFORM @ rasterio.Affine.translation(0, 900)
    )
    with pytest.raises(HSIZooError, match=r"y 5798140 to 5798200.*y 5799940 to 5800000"):
        load_scene(cube, path)


def test_a_raster_in_another_crs_is_aligned(cube, tmp_path):
    west, _, _, north = in_degrees(box(0, 0, 30, 42)).bounds
    transform, values = rasterio.Affine(4e-6, 0, west, 0, -4e-6, north), np.zeros((200, 400), "u1")
    warp.reproject(
        SMALL, values, TRANSFORM, src_crs=UTM, dst_transform=transform, dst_crs="EPSG:4326"
    )
    path = write_tiff(tmp_path / "l.tif", values, transform=transform, crs="EPSG:4326")
    assert_array_equal(load_scene(cube, path).labels, SMALL)


def test_another_shape_without_georeferencing_names_both(plain_cube, tmp_path):
    np.save(tmp_path / "l.npy", LABELS.T)
    for path in (tmp_path / "l.npy", write_tiff(tmp_path / "l.tif", SMALL.T)):
        with pytest.raises(HSIZooError, match=r"\(42, 30\).*\(30, 42, 12\)"):
            load_scene(plain_cube, path)


def test_an_envi_classification_keeps_names_and_colours(cube, tmp_path):
    names = listed("class names", ["Unclassified", AWKWARD_NAMES[0], "b", "c", *AWKWARD_NAMES[1:]])
    path = write_envi(
        tmp_path / "l.img", SMALL[..., None], names, listed("class lookup", range(18))
    )
    classes = load_scene(cube, path).classes
    assert list(classes.names) == AWKWARD_NAMES
    assert classes.color_of == {1: "#030405", 4: "#0c0d0e", 5: "#0f1011"}


def test_a_paletted_png_keeps_its_colours(cube, tmp_path):
    image = Image.fromarray(SMALL)
    image.putpalette(range(18))
    image.save(tmp_path / "l.png")
    scene = load_scene(cube, tmp_path / "l.png")
    assert_array_equal(scene.labels, SMALL)
    assert scene.classes.color_of[4] == "#0c0d0e"
    image.convert("RGB").save(tmp_path / "l.png")
    with pytest.raises(HSIZooError, match="with a palette"):
        load_scene(cube, tmp_path / "l.png")


@pytest.mark.parametrize("name", ["l.gpkg", "l.geojson", "l.shp"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_polygons_in_any_format_and_crs(cube, tmp_path, name, crs):
    shapes = [box(2, 3, 4, 8), box(20, 30, 29, 31), box(10, 10, 11, 11)]
    shapes = shapes if crs == UTM else [in_degrees(shape) for shape in shapes]
    scene = load_scene(
        cube, write_vector(tmp_path / name, shapes, crs, id=[7, 8, 9], crop=AWKWARD_NAMES)
    )
    expected = np.zeros((30, 42), int)
    expected[2:4, 3:8], expected[20:29, 30], expected[10, 10] = 2, 1, 3
    assert_array_equal(scene.labels, expected)
    assert scene.class_names == dict(enumerate(sorted(AWKWARD_NAMES), start=1))


def test_points_and_slivers_label_the_pixel_they_are_in(cube, tmp_path):
    shapes = [shapely.Point(TRANSFORM @ (5.9, 2.1)), box(7.1, 4.1, 7.3, 12.3), None]
    path = write_vector(tmp_path / "l.gpkg", shapes, label=["a", "b", "b"])
    assert labelled(load_scene(cube, path)) == {(2, 5): "a", (7, 8): "b"}


def test_polygons_on_a_rotated_grid(tmp_path):
    rotated = TRANSFORM @ rasterio.Affine.rotation(40)
    cube = write_tiff(tmp_path / "x.tif", CUBE, transform=rotated)
    path = write_vector(tmp_path / "l.gpkg", [box(2, 3, 3, 5, rotated)], label=["a"])
    assert labelled(load_scene(cube, path)) == {(2, 3): "a", (2, 4): "a"}


def test_contested_pixels_and_empty_classes_are_skipped_aloud(cube, tmp_path, caplog):
    shapes = [box(0, 0, 1, 2), box(0, 1, 1, 3), box(5, 5, 6, 6), box(90, 90, 95, 95)]
    path = write_vector(tmp_path / "l.gpkg", shapes, label=["a", "b", None, "far"])
    assert labelled(load_scene(cube, path)) == {(0, 0): "a", (0, 2): "b"}
    for words in (
        "claimed by two",
        "class is empty",
        "outside the cube",
        "no pixel in the cube: far",
    ):
        assert words in caplog.text


def test_which_field_and_layer(cube, tmp_path):
    shapes = [box(0, 0, 1, 1), box(2, 2, 3, 3)]
    path = write_vector(
        tmp_path / "a.gpkg", shapes, class_id=[10, 300], Class_Name=["x", "y"], area=[1, 2]
    )
    assert load_scene(cube, path).class_names == {10: "x", 300: "y"}
    path = write_vector(tmp_path / "b.gpkg", shapes, crop=["x", "y"], owner=["p", "q"])
    with pytest.raises(HSIZooError, match=r"--label-field.*crop, owner"):
        load_scene(cube, path)
    write_vector(path, shapes, layer="later", crop=["v", "w"])
    with pytest.raises(HSIZooError, match=r"b, later.*--layer"):
        load_scene(cube, path)
    assert load_scene(cube, path, layer="b", label_field="owner").classes.names == ("p", "q")


def test_vector_mistakes_are_named(cube, plain_cube, tmp_path):
    far = write_vector(tmp_path / "far.gpkg", [box(500, 0, 510, 5)], label=["a"])
    with pytest.raises(HSIZooError, match=r"y 5798980 to 5799000.*y 5799940 to 5800000"):
        load_scene(cube, far)
    with pytest.raises(HSIZooError, match="no georeferencing"):
        load_scene(plain_cube, far)
    with pytest.raises(HSIZooError, match="not degrees"):
        load_scene(
            cube, write_vector(tmp_path / "l.geojson", [box(0, 0, 5, 5)], "EPSG:4326", label=["a"])
        )
    with pytest.raises(HSIZooError, match="'Wheat' and 'wheat'"):
        load_scene(
            cube, write_vector(tmp_path / "l.gpkg", [box(0, 0, 5, 5)] * 2, label=["wheat", "Wheat"])
        )


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_polygons_drawn_on_a_plain_image(plain_cube, tmp_path):
    path = write_vector(tmp_path / "l.shp", [shapely.box(3, -3, 4, -2)], None, label=["a"])
    assert labelled(load_scene(plain_cube, path)) == {(2, 3): "a"}


@pytest.mark.parametrize(
    "text",
    [
        "row,column,class\n2,40,Wheat\n29,0,小麦",
        "\ufeffRow,Col,Label\r\n2,40,Wheat\r\n29,0,小麦\r\n,,\r\n",
        "sep=;\nclass;column;row;\nWheat;40,0;2;\n\n小麦;0;29;\n",
        'Survey, May\n\n"row"\t"column"\t"crop"\n2.0\t40.0\t"Wheat "\n29\t0\t小麦\n',
        ',row, column, class, notes\n0, 2, 40, Wheat, "wet,\nflat"\n1, 29, 0, 小麦\n2, 5, 5,\n',
        "Line,sample,Row,Col,class\n# a remark\n1,1,2,40,Wheat\n2,2,29,0,小麦",
        "x,y,class\n400081,5799995,Wheat\n400000.1,5799940.1,小麦\n0,0,Wheat\n",
        "Easting;Northing;Class\n400081,5;5799995,5;Wheat\n400000,1;5799940,1;小麦\n",
        "lon,lat,class\n"
        + "{0.x},{0.y},Wheat\n{1.x},{1.y},小麦".format(
            in_degrees(box(2, 40, 3, 41).centroid), in_degrees(box(29, 0, 30, 1).centroid)
        ),
    ],
)
def test_csv_as_spreadsheets_save_it(cube, tmp_path, text):
    (tmp_path / "l.csv").write_bytes(text.encode())
    assert labelled(load_scene(cube, tmp_path / "l.csv")) == {(2, 40): "Wheat", (29, 0): "小麦"}


def test_csv_with_ids_and_pixel_x_y(plain_cube, tmp_path):
    (tmp_path / "l.csv").write_text("x,y,class\n40,2,300\n0,29,10.0\n1,1,0\n")
    assert labelled(load_scene(plain_cube, tmp_path / "l.csv")) == {
        (2, 40): "Class 300",
        (29, 0): "Class 10",
    }
    assert load_scene(plain_cube, tmp_path / "l.csv", zero_is_class=True).classes.ids == (
        0,
        10,
        300,
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2,40,1\n", "needs a header line"),
        (b"row,col,class\n", "no labels below"),
        (b"row,col,class\n1,1,a\n\n30,1,a\n", "Line 4.*30 rows.*counted from 0"),
        (b"row,col,class\n-1,1,a\n", "Line 2.*outside"),
        (b"row,col,class\n1.5,1,a\n", "Line 2.*not a whole number"),
        (b"row;col;class\n1.000;1;a\n", "thousands separator"),
        (b"row,col,class\n,1,a\n", "Line 2.*is empty"),
        (b"row,col,class\n1,1,Corn, tilled\n", "Line 2.*more values"),
        (b"row,col,class\n1,1,2.5\n", "whole numbers"),
        (b"row,col,class\n1,1,Ma\xefs\n", "not UTF-8"),
        (b"row,col,class\n#REF!,1,a\n", "Line 2.*not a number"),
        (b'row,col,class\n1,1,"a\n2,2,b\n', "never closed; see line 2"),
        (b"id,row,col,name\n1,1,1,a\n1,2,2,b\n", "--label-field"),
        (b"lon,lat,class\n150,1,a\n105,0,b\n", "Cannot convert|do not overlap"),
        (b"x,y,class\n3,4,a\n", "do not overlap"),
    ],
)
def test_a_faulty_csv_is_named(cube, tmp_path, content, message):
    (tmp_path / "l.csv").write_bytes(content)
    with pytest.raises(HSIZooError, match=message):
        load_scene(cube, tmp_path / "l.csv")


def test_labels_can_be_an_array(cube):
    assert_array_equal(load_scene(cube, LABELS).labels, LABELS)


def test_two_encodings_of_one_accent_are_one_class(cube, tmp_path):
    (tmp_path / "l.csv").write_text("row,col,class\n1,1,Bl\u00e9\n2,2,Ble\u0301\n", "utf-8")
    assert load_scene(cube, tmp_path / "l.csv").class_names == {1: "Blé"}


def test_a_line_break_in_a_quoted_name_is_kept(cube, tmp_path):
    (tmp_path / "l.csv").write_text('row,col,class\n1,1,"Wheat,\nwet"\n')
    assert load_scene(cube, tmp_path / "l.csv").class_names == {1: "Wheat,\nwet"}
