"""GeoTIFF, and any other raster that GDAL reads."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile
from rasterio.windows import Window

from hsizoo.data.source import Grid, Source
from hsizoo.data.wavelengths import nanometres
from hsizoo.errors import HSIZooError, reading

MAP_TAG = "hsizoo"
UNRECTIFIED = "Its control points or RPCs are not used. Rectify it to get a georeferenced map."

_CACHE_BYTES = 128 * 2**20  # GDAL's default is a twentieth of the machine's memory
_NAMED_CENTRE = re.compile(r"(\d+\.?\d*)\s*(?:nm|nanomet|[uµμ]m|micro)", re.IGNORECASE)


@contextmanager
def environment(**options: Any) -> Iterator[None]:
    """GDAL with a bounded cache, and silent about rasters that have no georeferencing."""
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, **options),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        yield


class GDALArray:
    """A raster's (rows, columns, bands), read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.shape = (*self.dataset.shape, self.dataset.count)
        self.dtype = np.dtype(self.dataset.dtypes[0])
        self.masked = MaskFlags.per_dataset in self.dataset.mask_flag_enums[0]

    @cached_property
    def dataset(self) -> Any:
        with environment():
            return rasterio.open(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "dataset"}

    def __getitem__(self, tile: tuple[slice, slice]) -> np.ndarray:
        window = Window.from_slices(*tile)
        with reading(self.path), environment():
            values = self.dataset.read(window=window).transpose(1, 2, 0)
            if not self.masked:  # `masked=True` would decode the file once more for each band
                return values
            hidden = self.dataset.read_masks(1, window=window)[..., None] == 0
        return np.ma.masked_array(values, np.broadcast_to(hidden, values.shape))


def open_gdal(path: Path) -> Source:
    """A raster with its wavelengths, scaling, bad bands and, if it is a map, its classes."""
    pixels = GDALArray(path)
    dataset = pixels.dataset
    with environment():
        source = Source(
            pixels,
            dataset.driver,
            tuple(map(Path, dataset.files)),
            grid_of(dataset),
            dataset.block_shapes[0],
            nodata=dataset.nodata,
            gain=np.array(dataset.scales),
            offset=np.array(dataset.offsets),
            map_header=dataset.tags().get(MAP_TAG),
        )
        if dataset.driver == "GTiff":
            _check_whole(dataset, path)
        if dataset.count == 1:
            source.class_names, source.class_colors = _category_names(dataset), _colors(dataset)
        tags = [{k.lower(): v for k, v in dataset.tags(band).items()} for band in dataset.indexes]
        source.wavelengths = _wavelengths(dataset, tags, source.notes)
        bad = np.array([float(band.get("bbl", 1)) == 0 for band in tags])
        source.bad_bands = bad | [kind == ColorInterp.alpha for kind in dataset.colorinterp]
        if not source.grid and (dataset.gcps[0] or dataset.rpcs):
            source.notes.append(UNRECTIFIED)
    return source


def grid_of(dataset: Any) -> Grid | None:
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return None
    local = not dataset.crs or not (dataset.crs.is_projected or dataset.crs.is_geographic)
    return Grid(tuple(dataset.transform)[:6], None if local else dataset.crs.to_wkt())


def named_centres(names: list[str]) -> list[str]:
    """The wavelengths in band names such as "Band 1 (418.24 nm)", if every name has one."""
    matches = [match[1] for name in names if (match := _NAMED_CENTRE.search(name))]
    return matches if len(matches) == len(names) else []


def _wavelengths(dataset: Any, tags: list[dict[str, str]], notes: list[str]) -> np.ndarray | None:
    if centres := [band["wavelength"] for band in tags if "wavelength" in band]:
        if len(centres) != len(tags):
            raise HSIZooError(f"There are {len(centres)} wavelengths for {len(tags)} bands.")
        return nanometres(centres, tags[0].get("wavelength_units", ""), notes)
    if centres := named_centres([name or "" for name in dataset.descriptions]):
        notes.append("Wavelengths were taken from the band names.")
        return nanometres(centres, "", notes)
    rounded = [dataset.tags(b, ns="IMAGERY").get("CENTRAL_WAVELENGTH_UM") for b in dataset.indexes]
    return nanometres(rounded, "", notes) if all(rounded) else None


def _check_whole(dataset: Any, path: Path) -> None:
    """Refuse a TIFF whose last block lies beyond its end, now rather than after hours of work."""
    (height, width), band = dataset.block_shapes[0], dataset.count
    last = f"{(dataset.width - 1) // width}_{(dataset.height - 1) // height}"
    parts = (
        dataset.get_tag_item(f"BLOCK_{key}_{last}", "TIFF", band) for key in ("OFFSET", "SIZE")
    )
    if (end := sum(int(part or 0) for part in parts)) > (size := path.stat().st_size):
        raise HSIZooError(f"{path} is cut short: it has {size:,} bytes of at least {end:,}.")


def _category_names(dataset: Any) -> dict[int, str]:
    """Rasterio has no call for these, but a VRT copy lists them for every format."""
    with MemoryFile(ext="vrt") as copy:
        rasterio.shutil.copy(dataset, copy.name, driver="VRT")
        categories = ElementTree.fromstring(copy.read()).iter("Category")
    return {id_: category.text for id_, category in enumerate(categories) if category.text}


def _colors(dataset: Any) -> dict[int, str]:
    if dataset.colorinterp[0] != ColorInterp.palette:
        return {}
    return {id_: "#" + bytes(rgba[:3]).hex() for id_, rgba in dataset.colormap(1).items()}
