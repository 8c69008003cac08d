"""A match result, and its GeoPackage format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import pyproj

from . import files
from .errors import InputError, OutputError

FORMAT_VERSION = 1
METADATA_KEY = "STREETMATCH"
GEOMETRY = "geometry"
LAYER_SHAPES = {
    "routes": "MultiLineString",
    "segments": "LineString",
    "points": "Point",
    "metrics": None,
}
_NULLABLE_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}


@dataclass(frozen=True)
class Result:
    """The four layers of a match, its summary, and what made it."""

    routes: gpd.GeoDataFrame
    segments: gpd.GeoDataFrame
    points: gpd.GeoDataFrame
    metrics: pd.DataFrame
    summary: dict[str, Any]
    info: dict[str, Any]

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a GeoPackage. An existing file is replaced only if `overwrite` is true."""
        tables = {name: _to_table(getattr(self, name)) for name in LAYER_SHAPES}
        with files.replacing(geopackage_path(path), overwrite) as draft:
            write_layers(draft, tables, self.routes.crs, self.summary, self.info)


def from_tables(
    tables: Mapping[str, pa.Table], crs: pyproj.CRS, summary: dict[str, Any], info: dict[str, Any]
) -> Result:
    frames = {name: _to_frame(table, crs) for name, table in tables.items()}
    return Result(**frames, summary=summary, info=info)


def geopackage_path(path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix.lower() != ".gpkg":
        raise OutputError(f"A result is a GeoPackage, so its name must end in .gpkg: {path}")
    return Path(path)


def write_layers(
    path: Path,
    layers: Mapping[str, pa.Table | pa.RecordBatchReader],
    crs: pyproj.CRS,
    summary: dict[str, Any],
    info: dict[str, Any],
) -> None:
    # On a layer: metadata on the file itself makes QGIS leave an .aux.xml beside it.
    about = {METADATA_KEY: json.dumps(info | {"summary": summary})}
    for name, shape in LAYER_SHAPES.items():
        pyogrio.write_arrow(
            layers[name],
            path,
            layer=name,
            driver="GPKG",
            geometry_name=GEOMETRY if shape else None,
            geometry_type=shape,
            crs=crs.to_wkt() if shape else None,
            layer_metadata=about if name == "routes" else None,
            # Older GDAL, as in QGIS 3.34, warns about GeoPackage 1.4.
            dataset_options={"VERSION": "1.3"},
        )


def read_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A result's format version, settings, model and summary."""
    path = files.existing_path(path, "result")
    with _reading(path):
        metadata = pyogrio.read_info(path, layer="routes")["layer_metadata"] or {}
        info: dict[str, Any] = json.loads(metadata[METADATA_KEY])
        if info["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer StreetMatch. Upgrade to open it.")
    return info


def read_result(path: str | os.PathLike[str]) -> Result:
    """Open a GeoPackage that StreetMatch wrote."""
    info, path = read_info(path), files.existing_path(path, "result")
    with _reading(path):
        crs = pyproj.CRS(pyogrio.read_info(path, layer="routes")["crs"])
        tables = {name: _read_table(path, name) for name in LAYER_SHAPES}
        return from_tables(tables, crs, info.pop("summary"), info)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, *files.GDAL_ERRORS) as error:
        raise InputError(f"{path} is not a StreetMatch result, or is damaged.") from error


def _read_table(path: Path, layer: str) -> pa.Table:
    about, table = pyogrio.read_arrow(path, layer=layer)
    names = [GEOMETRY if name == about["geometry_name"] else name for name in table.column_names]
    return table.rename_columns(names)


def _to_frame(table: pa.Table, crs: pyproj.CRS) -> pd.DataFrame:
    frame = table.to_pandas(types_mapper=_NULLABLE_INTEGERS.get)
    if GEOMETRY not in frame:
        return frame
    return gpd.GeoDataFrame(frame, geometry=gpd.GeoSeries.from_wkb(frame.pop(GEOMETRY), crs=crs))


def _to_table(frame: pd.DataFrame) -> pa.Table:
    if isinstance(frame, gpd.GeoDataFrame):
        return pa.table(frame.to_arrow(index=False))
    return pa.Table.from_pandas(frame, preserve_index=False)
