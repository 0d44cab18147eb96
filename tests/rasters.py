"""Small files of our own, in the formats that users bring."""

import numpy as np
import pyogrio
import rasterio
import shapely
from helpers import make_arrays

CUBE, LABELS = make_arrays()
WAVELENGTHS = 400.25 + 10 * np.arange(12)
UTM = "EPSG:32633"
TRANSFORM = rasterio.Affine(2, 0, 400_000, 0, -2, 5_800_000)
MAP_INFO = "map info = {UTM, 1, 1, 400000, 5800000, 2, 2, 33, North, WGS-84}"
AWKWARD_NAMES = ['=SUM("a") <b>&', "$x$ [red]x[/red] 'q' = 1", "小麦 | *田*"]


def listed(key, values):
    return f"{key} = {{{', '.join(map(str, values))}}}"


def write_envi(path, cube=CUBE, *lines, interleave="bil", big=False, offset=0, header=None):
    """Returns the header's path."""
    order = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
    stored = cube.transpose(order).astype(cube.dtype.newbyteorder(">" if big else "<"))
    path.write_bytes(bytes(offset) + stored.tobytes())
    code = {"uint8": 1, "int16": 2, "float32": 4, "float64": 5, "uint16": 12}[cube.dtype.name]
    entries = {"lines": cube.shape[0], "samples": cube.shape[1], "bands": cube.shape[2]}
    entries |= {"header offset": offset, "data type": code, "interleave": interleave}
    text = [f"{key} = {value}" for key, value in entries.items()]
    header = header or path.with_suffix(".hdr")
    header.write_text("\n".join(["ENVI", *text, *lines, f"byte order = {int(big)}\n"]), "utf-8")
    return header


def write_flight(path, cube=CUBE):
    return write_envi(path, cube, MAP_INFO, listed("wavelength", WAVELENGTHS))


def write_tiff(path, cube=CUBE, edit=None, **profile):
    bands = np.atleast_3d(cube).transpose(2, 0, 1)
    count, height, width = bands.shape
    profile = {"crs": UTM, "transform": TRANSFORM, "dtype": bands.dtype} | profile
    with rasterio.open(path, "w", "GTiff", width, height, count, **profile) as target:
        target.write(bands)
        if edit:
            edit(target)
    return path


def box(top, left, bottom, right, transform=TRANSFORM):
    """The polygon round rows top:bottom and columns left:right."""
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    return shapely.Polygon([transform @ corner for corner in corners])


def write_vector(path, shapes, crs=UTM, layer=None, **fields):
    columns = [np.array(v, object if isinstance(v[0], str) else None) for v in fields.values()]
    kind = next(shape.geom_type for shape in shapes if shape is not None)
    kind = kind if path.suffix == ".shp" else "Unknown"
    wkb = shapely.to_wkb(shapes)
    pyogrio.raw.write(path, wkb, columns, list(fields), crs=crs, geometry_type=kind, layer=layer)
    return path


def write_fields(path, names=("Wheat", "Water", "Woods")):
    """Two polygons in each of the three fields of `CUBE`."""
    shapes = [box(top, left, top + 5, left + 6) for top in (3, 22) for left in (4, 18, 32)]
    return write_vector(path, shapes, crop=list(names) * 2)
