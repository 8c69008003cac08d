"""Read layers and tables from files."""

from __future__ import annotations

import csv
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import shapely

from . import fields
from .errors import InputError
from .gdal_layers import GDAL_ERRORS, read_layer
from .limits import require_few_enough
from .plane import crs_by_size
from .text_tables import TextFormat, TextTable

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
ColumnPicker: TypeAlias = Callable[[list[str]], list[str]]

_TEXT_NAME = re.compile(r"\.(?i:csv|tsv|txt)(\.gz|\.bz2|\.zst)?$")
_PLAIN_TEXT = TextFormat()
_FORMATS = (
    "Use CSV, GeoPackage, shapefile, GeoJSON, a file geodatabase, GeoParquet or GPX. "
    "GPSBabel turns NMEA and loggers' own formats into GPX."
)
_READ_ERRORS = (
    OSError,
    EOFError,
    UnicodeError,
    csv.Error,
    zipfile.BadZipFile,
    pa.ArrowException,
    *GDAL_ERRORS,
    shapely.errors.ShapelyError,
)


def read(
    source: Source,
    what: str,
    pick: ColumnPicker,
    layer: str | None = None,
    text_format: TextFormat = _PLAIN_TEXT,
) -> pd.DataFrame:
    """The "streets", "points", "routes" or "totals": the picked columns, and any geometry.

    The index holds the feature ids, which for a text table count its rows from 1.
    """
    return joined(list(pieces(source, what, pick, layer, text_format)))


def pieces(
    source: Source,
    what: str,
    pick: ColumnPicker,
    layer: str | None = None,
    text_format: TextFormat = _PLAIN_TEXT,
) -> Iterator[pd.DataFrame]:
    """What `read` gives, in one or more pieces, so that a large file need never be held whole."""
    if isinstance(source, pd.DataFrame | pd.Series):
        require_few_enough(len(source), what)
        yield _picked(source.to_frame() if isinstance(source, pd.Series) else source, pick)
        return
    path, rows = existing_path(source, what), 0
    try:
        if _TEXT_NAME.search(path.name):
            frames = _read_text(TextTable(path, text_format), what, pick)
        elif path.suffix.lower() in (".parquet", ".geoparquet"):
            frames = _read_parquet(path, what, pick)
        else:
            frames = read_layer(path, what, pick, layer)
        for frame in frames:
            require_few_enough(rows := rows + len(frame), what)
            yield frame
    except _READ_ERRORS as error:
        is_unknown = "not recognized as" in str(error)
        cause = f"the file is damaged, or of an unknown format. {_FORMATS}" if is_unknown else error
        raise InputError(f"The {what} in {path} cannot be read: {cause}") from error


def without_repeats(table: pd.DataFrame, names: Iterable[str | None]) -> pd.DataFrame:
    """Hold each distinct text of these columns once, and not for every row."""
    texts = [name for name in names if name and isinstance(table[name].dtype, pd.StringDtype)]
    for name in texts:
        table[name] = pd.Categorical.from_codes(*pd.factorize(table[name]))
    return table


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if len(tables) == 1 or geometry_of(tables[0]) is not None:
        return pd.concat(tables)
    columns = {}
    for name in tables[0]:
        parts = [table[name] for table in tables]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
            columns[name] = _united([part.array for part in parts])
        else:
            columns[name] = pd.concat(parts).array
    index = tables[0].index.append([table.index for table in tables[1:]])
    return pd.DataFrame(columns, index, copy=False)


def _united(parts: list[pd.Categorical]) -> pd.Categorical:
    """pandas's own union would make a Python object of every text."""
    place, texts = pd.factorize(pd.concat([part.categories.to_series() for part in parts]))
    places = np.split(place.astype(np.int32), np.cumsum([len(part.categories) for part in parts]))
    codes = [
        np.append(own, np.int32(-1))[part.codes] for own, part in zip(places, parts, strict=False)
    ]
    return pd.Categorical.from_codes(np.concatenate(codes), texts)


def existing_path(source: str | os.PathLike[str], what: str) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"The {what} file does not exist: {path}")
    return path


def geometry_of(frame: pd.DataFrame) -> gpd.GeoSeries | None:
    is_spatial = isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame
    return frame.geometry if is_spatial else None


def _picked(frame: pd.DataFrame, pick: ColumnPicker) -> pd.DataFrame:
    geometry = geometry_of(frame)
    table = pd.DataFrame(frame if geometry is None else frame.drop(columns=geometry.name))
    # Named index levels are fields too: OSMnx keeps its nodes there.
    for level in table.index.names:
        if level is not None and level not in table:
            table[level] = table.index.get_level_values(level)
    table = table.rename(columns=str)
    table = table[pick(list(table.columns))].rename_axis([None] * table.index.nlevels)
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The table has more than one column named '{name}'.")
    if table.index.nlevels > 1:
        table = table.reset_index(drop=True)
    return table if geometry is None else gpd.GeoDataFrame(table, geometry=geometry.array)


def _read_text(table: TextTable, what: str, pick: ColumnPicker) -> Iterator[pd.DataFrame]:
    # Later rows may be longer than those that the estimate comes from.
    require_few_enough(table.likely_rows / 2, what)
    wkt = fields.recognise("wkt", table.names)
    columns = pick([name for name in table.names if name and name != wkt])
    crs = None
    for number, piece in enumerate(
        table.pieces([*dict.fromkeys([*columns, *filter(None, [wkt])])])
    ):
        if wkt is None:
            yield piece
            continue
        shapes = shapely.from_wkt(piece.pop(wkt).to_numpy(dtype=object), on_invalid="ignore")
        crs = crs if number else crs_by_size(*shapely.get_coordinates(shapes).T)
        yield gpd.GeoDataFrame(piece, geometry=shapes, crs=crs)


def _read_parquet(path: Path, what: str, pick: ColumnPicker) -> Iterator[pd.DataFrame]:
    about = pyarrow.parquet.read_metadata(path)
    require_few_enough(about.num_rows, what)
    schema = about.schema.to_arrow_schema()
    geo = (schema.metadata or {}).get(b"geo")
    shapes = [json.loads(geo)["primary_column"]] if geo else []
    columns = pick([name for name in schema.names if name not in shapes]) + shapes
    yield _picked((gpd if geo else pd).read_parquet(path, columns=columns), pick)
