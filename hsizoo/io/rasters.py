"""Choosing the reader for a raster file."""

from pathlib import Path

from hsizoo.data.source import Source
from hsizoo.errors import HSIZooError, reading

_HDF_SIGNATURES = (b"\x89HDF", b"\x0e\x03\x13\x01", b"CDF\x01", b"CDF\x02", b"CDF\x05")


def open_raster(path: Path) -> Source:
    """An ENVI raster, by its header or its data file, or any other that GDAL reads correctly."""
    from hsizoo.io import envi, gdal

    with reading(path):
        with path.open("rb") as file:
            if file.read(4) in _HDF_SIGNATURES:
                raise HSIZooError(
                    f"{path} is an HDF or netCDF product, as from EMIT, PRISMA or Tanager, and "
                    "its layout cannot be guessed safely. Open it with xarray, and pass the "
                    "DataArray to hsizoo.Scene."
                )
        pair = envi.find_pair(path)
        return gdal.open_gdal(path) if pair is None else envi.open_envi(*pair)
