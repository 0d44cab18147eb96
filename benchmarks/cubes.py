"""Synthetic scenes for timing: square fields of eight classes, of which 40 have 100 labels each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyogrio
import rasterio
import scipy.io
import shapely

_FIELD, _LABEL, _CLASSES = 20, 10, 8
_GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 4e5, 0, -2, 5e6)}
_RASTERS = {
    "bsq": {"driver": "ENVI", "interleave": "bsq"},
    "bil": {"driver": "ENVI", "interleave": "bil"},
    "bip": {"driver": "ENVI", "interleave": "bip"},
    "tif": {"driver": "GTiff", "tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "yes"},
}
_ARRAYS = {
    "npy": np.save,
    "npz": np.savez_compressed,
    "mat": lambda path, cube: scipy.io.savemat(path, {"cube": cube}, do_compression=True),
}
FORMATS = [*_RASTERS, *_ARRAYS]


class Cube(NamedTuple):
    """An int16 cube. Its `format` is an ENVI interleave or a suffix."""

    rows: int
    cols: int
    bands: int
    format: str

    @property
    def fields(self) -> np.ndarray:
        shape = (self.rows // _FIELD + 1, self.cols // _FIELD + 1)
        return np.random.default_rng(0).integers(0, _CLASSES, shape)

    def strip(self, top: int, bottom: int) -> np.ndarray:
        """(bands, rows, columns)."""
        spectra = np.random.default_rng(1).integers(1000, 4000, (self.bands, _CLASSES), np.int16)
        fields = self.fields[np.arange(top, bottom) // _FIELD][:, np.arange(self.cols) // _FIELD]
        values = spectra[:, fields]
        return values + np.random.default_rng(top).integers(0, 256, values.shape, np.uint8)

    def write(self, folder: Path) -> Path:
        path = folder / f"cube-{self.format}.{self.format}"
        if self.format in _ARRAYS:
            _ARRAYS[self.format](path, self.strip(0, self.rows).transpose(1, 2, 0).copy())
            return path
        size = {"height": self.rows, "width": self.cols, "count": self.bands, "dtype": "int16"}
        with rasterio.open(path, "w", **size, **_GRID, **_RASTERS[self.format]) as target:
            for top in range(0, self.rows, 256):
                bottom = min(top + 256, self.rows)
                target.write(self.strip(top, bottom), window=((top, bottom), (0, self.cols)))
        return path

    def write_labels(self, path: Path) -> Path:
        """As .csv, .gpkg, .tif or .npy."""
        places = np.random.default_rng(2).permutation(np.argwhere(self.fields[:-1, :-1] >= 0))[:40]
        ids, labels = self.fields[*places.T] + 1, np.zeros((self.rows, self.cols), np.uint8)
        for (row, col), id_ in zip(places * _FIELD, ids, strict=True):
            labels[row : row + _LABEL, col : col + _LABEL] = id_
        if path.suffix == ".csv":
            rows = np.column_stack([np.argwhere(labels), labels[labels > 0]])
            np.savetxt(path, rows, "%d", ",", header="row,column,class", comments="")
        elif path.suffix == ".gpkg":
            corners = (_GRID["transform"] @ (places.T[::-1] * _FIELD + d) for d in (0, _LABEL))
            boxes = shapely.to_wkb(shapely.box(*np.concatenate(list(corners))))
            kind = {"crs": _GRID["crs"], "geometry_type": "Polygon"}
            pyogrio.raw.write(path, boxes, [ids], ["class"], **kind)
        elif path.suffix == ".tif":
            size = {"height": self.rows, "width": self.cols, "count": 1, "dtype": "uint8"}
            with rasterio.open(path, "w", **size, **_GRID) as file:
                file.write(labels, 1)
        else:
            np.save(path, labels)
        return path


INPUTS = {
    "Small": Cube(145, 145, 200, "bil"),
    "Million": Cube(1000, 1000, 200, "bil"),
    "48 bands": Cube(400, 400, 48, "npy"),
    "103 bands": Cube(400, 400, 103, "mat"),
    "425 bands": Cube(400, 400, 425, "bsq"),
    "Strip": Cube(8000, 41, 200, "bip"),
    "GeoTIFF": Cube(600, 600, 200, "tif"),
}
