"""ENVI rasters: a text header beside a flat binary file.

GDAL decodes the header's data type and georeferencing, from a clean copy. Given the header as
users save it, GDAL can skip entries without a word: after a comment with a brace, or a line of over
10,000 characters. It also prefers a stale .aux.xml. The pixels are memory-mapped.
"""

import base64
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import MemoryFile

from hsizoo.data.source import Grid, Source
from hsizoo.data.wavelengths import nanometres
from hsizoo.errors import HSIZooError
from hsizoo.io import gdal
from hsizoo.io.mapped import MappedArray

_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube", ".rfl")
_OTHER_FORMATS = (".tif", ".tiff", ".png", ".jpg", ".jp2", ".vrt", ".gis", ".lan")
_SIDECARS = (".hdr", ".xml", ".ovr", ".sta", ".enp", ".txt", ".csv", ".json", ".prj", ".log")
_AXES = {"bsq": (1, 2, 0), "bil": (0, 2, 1), "bip": (0, 1, 2)}
_ENTRY = re.compile(r"^([^=\n{}]+)=[ \t]*(?:\s*\{([^}]*)\}|(.*))", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*;.*", re.MULTILINE)


def find_pair(path: Path) -> tuple[Path, Path] | None:
    """The data file and the header, given either one; `None` if the file has no ENVI header."""
    siblings = sorted(other for other in path.parent.iterdir() if other.is_file())
    if path.suffix.lower() != ".hdr":
        names = (f"{path.name}.hdr".lower(), f"{path.stem}.hdr".lower())
        headers = [one for name in names for one in siblings if one.name.lower() == name]
        return next(((path, one) for one in headers if _describes(one, path)), None)
    stem = path.stem.lower()
    fitting = [
        one
        for one in siblings
        if stem in (one.name.lower(), one.stem.lower())
        and one.suffix.lower() not in _SIDECARS
        and _describes(path, one)
    ]
    found = [one for one in fitting if one.name.lower()[len(stem) :] in _DATA_SUFFIXES] or fitting
    if not found:
        _Header(path)  # a fault in the header is the likelier cause
        raise HSIZooError(f"{path} has no data file beside it, such as {path.stem}.img.")
    if len(found) > 1:
        listing = " and ".join(one.name for one in found)
        raise HSIZooError(f"{path} could belong to {listing}. Name the data file instead.")
    return found[0], path


def _describes(header: Path, data: Path) -> bool:
    text = header.read_bytes()
    if re.search(rb"(?i)file type\s*=\s*tiff", text):
        return data.suffix.lower() in (".tif", ".tiff")
    return b"ENVI" in text[:64].upper() and data.suffix.lower() not in _OTHER_FORMATS


class _Header(dict[str, str]):
    """A header's entries, with keys in lower case and braces removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = path.read_text("utf-8-sig", errors="replace")
        if not text.lstrip().upper().startswith("ENVI"):
            raise HSIZooError(
                f"{path} is not an ENVI header: it must be UTF-8 text starting 'ENVI'."
            )
        for key, braced, plain in _ENTRY.findall(_COMMENT.sub("", text)):
            key = " ".join(key.lower().replace("_", " ").split())
            if plain.startswith("{") or ("{" in braced and key != "description"):
                raise HSIZooError(f"The list '{key}' in {path} has no closing brace.")
            self[key] = (braced or plain.partition(";")[0]).strip()

    def __missing__(self, key: str) -> str:
        raise HSIZooError(f"{self.path} has no '{key}' line. Add it.")

    def words(self, key: str) -> list[str]:
        return [word.strip() for word in self.get(key, "").split(",")]

    def numbers(self, key: str, counts: tuple[int, ...] = ()) -> np.ndarray:
        words = re.sub(r";.*", "", self[key]).replace(",", " ").split()
        try:
            values = np.array(words, dtype=float)
        except ValueError as error:
            raise HSIZooError(f"'{key}' in {self.path} must hold numbers: {error}.") from None
        if counts and len(values) not in counts:
            raise HSIZooError(f"'{key}' in {self.path} has {len(values)} values, not {counts[0]}.")
        return values

    def count(self, key: str) -> int:
        value = self.numbers(key, (1,))[0]
        if not (value >= 0 and value.is_integer()):
            raise HSIZooError(f"'{key}' in {self.path} must be a whole number, not {self[key]}.")
        return int(value)


def open_envi(data: Path, header_path: Path) -> Source:
    """An ENVI raster with its wavelengths, scaling, bad bands and, if it is a map, its classes."""
    header, notes = _Header(header_path), list[str]()
    if header.get("file type", "").upper() == "TIFF":  # ENVI keeps a TIFF's band metadata like this
        source = gdal.open_gdal(data)
        source.files += (header_path,)
        return _described(source, header)
    dtype, grid = _decoded(header)
    pixels = _pixels(data, header, dtype, notes)
    source = Source(pixels, f"ENVI {header['interleave'].upper()}", (data, header_path), grid)
    source.block, source.notes = pixels.block, notes
    if gdal.MAP_TAG in header:
        source.map_header = base64.b64decode(header[gdal.MAP_TAG]).decode()
    if grid is None and ("geo points" in header or "rpc info" in header):
        notes.append(gdal.UNRECTIFIED)
    return _described(source, header)


def _described(source: Source, header: _Header) -> Source:
    """`source`, with what the header says about its values."""
    bands, header_path, notes = source.shape[2], header.path, source.notes
    centres = header.numbers("wavelength") if header.get("wavelength") else None
    if centres is None and (named := gdal.named_centres(header.words("band names"))):
        centres = np.array(named, float)
        notes.append("Wavelengths were taken from the band names.")
    if centres is not None and len(centres) != bands:
        raise HSIZooError(f"{header_path} lists {len(centres)} wavelengths for {bands} bands.")
    if centres is not None:
        source.wavelengths = nanometres(centres, header.get("wavelength units", ""), notes)
    if header.get("data ignore value"):
        source.nodata = float(header.numbers("data ignore value", (1,))[0])
    if header.get("bbl"):
        source.bad_bands = header.numbers("bbl", (bands,)) == 0

    def factor(key: str, default: Any) -> Any:
        return header.numbers(key, (bands, 1)) if header.get(key) else default

    scale = factor("reflectance scale factor", 1.0)
    if not np.all(scale > 0):
        raise HSIZooError(f"'reflectance scale factor' in {header_path} must be positive.")
    if header.get("data reflectance gain values"):
        source.gain = factor("data reflectance gain values", 1.0)
        source.offset = factor("data reflectance offset values", 0.0)
    else:
        source.gain = factor("data gain values", source.gain) / scale
        source.offset = factor("data offset values", source.offset) / scale
    source.class_names |= {i: name for i, name in enumerate(header.words("class names")) if name}
    if header.get("class lookup"):
        lookup = header.numbers("class lookup").astype(np.uint8).reshape(-1, 3)
        source.class_colors = {id_: "#" + rgb.tobytes().hex() for id_, rgb in enumerate(lookup)}
    return source


def _decoded(header: _Header) -> tuple[np.dtype[Any], Grid | None]:
    """The data type and the grid, as GDAL reads them for a one-pixel raster."""
    lines = ["ENVI", "samples = 1", "lines = 1", "bands = 1"]
    lines.append(f"data type = {header.count('data type')}")
    for key in ("map info", "projection info", "coordinate system string"):
        if key in header:
            lines.append(f"{key} = {{{' '.join(header[key].split())}}}")
    with gdal.environment(), MemoryFile(bytes(16), filename="pixel.img") as data:
        folder, text = data.name.split("/")[2], "\n".join(lines).encode() + b"\n"
        with MemoryFile(text, dirname=folder, filename="pixel.hdr"), data.open("ENVI") as dataset:
            return np.dtype(dataset.dtypes[0]), gdal.grid_of(dataset)


def _pixels(data: Path, header: _Header, dtype: np.dtype[Any], notes: list[str]) -> MappedArray:
    shape = tuple(header.count(key) for key in ("lines", "samples", "bands"))
    if shape[2] == 1:
        header.setdefault("interleave", "bsq")
    if (axes := _AXES.get(header["interleave"].lower())) is None:
        raise HSIZooError(f"'interleave' in {header.path} must be bsq, bil or bip.")
    for key in ("file compression", "major frame offsets", "minor frame offsets"):
        if header.get(key) and header.numbers(key).any():
            raise HSIZooError(f"{header.path} has '{key}'. Convert it with gdal_translate first.")
    if "byte order" not in header and dtype.itemsize > 1:
        notes.append("The header gives no byte order, so little-endian is assumed.")
    big = "byte order" in header and header.count("byte order")
    offset = header.count("header offset") if "header offset" in header else 0
    needed, size = offset + math.prod(shape) * dtype.itemsize, data.stat().st_size
    if size < needed or size - needed >= math.prod(shape[:2]) * dtype.itemsize:
        raise HSIZooError(
            f"{data} has {size:,} bytes, but its header describes {needed:,}. "
            + ("The file is cut short, or the" if size < needed else "The")
            + " header's size or data type is wrong."
        )
    stored = tuple(shape[axes.index(axis)] for axis in range(3))
    return MappedArray(
        data.absolute(), dtype.newbyteorder(">" if big else "<"), offset, stored, axes
    )
