"""A match result, and its GeoPackage format."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import pyproj

from . import files
from .geopackage import StoredKind, geopackage_path
from .outputs import replacing

FORMAT_VERSION = 1
METADATA_KEY = "STREETMATCH"
GEOMETRY = "geometry"
LAYER_SHAPES = {
    "routes": "MultiLineString",
    "segments": "LineString",
    "points": "Point",
    "metrics": None,
}
_KIND = StoredKind("result", FORMAT_VERSION, "routes", METADATA_KEY, "is not a StreetMatch result")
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
        with replacing(geopackage_path(path), overwrite) as draft:
            write_layers(draft, tables, self.routes.crs, self.summary, self.info)


RouteSource: TypeAlias = "files.Source | Result"


def from_tables(
    tables: Mapping[str, pa.Table], crs: pyproj.CRS, summary: dict[str, Any], info: dict[str, Any]
) -> Result:
    frames = {name: _to_frame(table, crs) for name, table in tables.items()}
    return Result(**frames, summary=summary, info=info)


def write_layers(
    path: Path,
    layers: Mapping[str, pa.Table | pa.RecordBatchReader],
    crs: pyproj.CRS,
    summary: dict[str, Any],
    info: dict[str, Any],
) -> None:
    for name, shape in LAYER_SHAPES.items():
        pyogrio.write_arrow(
            layers[name],
            path,
            geometry_name=GEOMETRY if shape else None,
            geometry_type=shape,
            crs=crs.to_wkt() if shape else None,
            **_KIND.write_options(name, info | {"summary": summary}),
        )


def read_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A result's format version, settings, model and summary."""
    return _KIND.read_info(path)


def layer_of(source: RouteSource, name: str, columns: Sequence[str]) -> pd.DataFrame | None:
    """Some columns of a result's layer, or None if the source is no result."""
    if isinstance(source, Result):
        return pd.DataFrame(getattr(source, name)[list(columns)])
    if not isinstance(source, str | os.PathLike) or not _KIND.is_kind_of(source):
        return None
    with _KIND.opened(source) as (path, _):
        table = pyogrio.read_arrow(path, name, columns=columns, read_geometry=False)[1]
        return _to_frame(table, None)[list(columns)]


def read_result(path: str | os.PathLike[str]) -> Result:
    """Open a GeoPackage that StreetMatch wrote."""
    with _KIND.opened(path) as (path, info):
        crs = pyproj.CRS(pyogrio.read_info(path, layer="routes")["crs"])
        tables = {name: _read_table(path, name) for name in LAYER_SHAPES}
        return from_tables(tables, crs, info.pop("summary"), info)


def _read_table(path: Path, layer: str) -> pa.Table:
    about, table = pyogrio.read_arrow(path, layer=layer)
    names = [GEOMETRY if name == about["geometry_name"] else name for name in table.column_names]
    return table.rename_columns(names)


def _to_frame(table: pa.Table, crs: pyproj.CRS | None) -> pd.DataFrame:
    frame = table.to_pandas(types_mapper=_NULLABLE_INTEGERS.get)
    if GEOMETRY not in frame:
        return frame
    return gpd.GeoDataFrame(frame, geometry=gpd.GeoSeries.from_wkb(frame.pop(GEOMETRY), crs=crs))


def _to_table(frame: pd.DataFrame) -> pa.Table:
    if isinstance(frame, gpd.GeoDataFrame):
        return pa.table(frame.to_arrow(index=False))
    return pa.Table.from_pandas(frame, preserve_index=False)
