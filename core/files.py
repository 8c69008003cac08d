"""Read layers and tables from files, and replace files safely."""

from __future__ import annotations

import csv
import json
import os
import re
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import shapely

from . import fields
from .errors import InputError, OutputError, StreetMatchError
from .limits import require_few_enough
from .plane import crs_by_size
from .text_tables import TextFormat, TextTable

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
ColumnPicker: TypeAlias = Callable[[list[str]], list[str]]

_TEXT_NAME = re.compile(r"\.(?i:csv|tsv|txt)(\.gz|\.bz2|\.zst)?$")
_GEOMETRY_WORDS = {"streets": ("Line", "Curve"), "points": ("Point",)}
_USUAL_LAYERS = {
    "streets": ("lion", "streets"),
    "points": ("track_points", "points", "route_points"),
    "routes": ("segments", "true_routes", "routes"),
    "totals": ("totals",),
}
_PLAIN_TEXT = TextFormat()
_FORMATS = (
    "Use CSV, GeoPackage, shapefile, GeoJSON, a file geodatabase, GeoParquet or GPX. "
    "GPSBabel turns NMEA and loggers' own formats into GPX."
)
GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)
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
            frames = _read_layer(path, what, pick, layer)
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


def _read_layer(
    path: Path, what: str, pick: ColumnPicker, layer: str | None
) -> Iterator[pd.DataFrame]:
    address = _address(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*Measured.*")
        layer = _choose_layer(path, _layers(address, layer), what, layer)
        about = pyogrio.read_info(address, layer=layer)
        require_few_enough(about["features"], what)
        columns = pick([*about["fields"], *filter(None, [about["fid_column"]])])
        how = {"layer": layer, "columns": columns, "datetime_as_string": True}
        # Arrow is the faster way, but it does not turn arcs into lines.
        if what == "points" or about["geometry_type"] is None:
            frames = _stream_layer(address, how)
        else:
            frames = iter(
                [pyogrio.read_dataframe(address, fid_as_index=True, force_2d=True, **how)]
            )
        for frame in frames:
            for name in set(columns) - set(frame.columns):
                frame[name] = frame.index
            yield frame.rename_axis(None)


def _stream_layer(address: str, how: dict[str, object]) -> Iterator[pd.DataFrame]:
    with pyogrio.open_arrow(address, return_fids=True, use_pyarrow=True, **how) as (about, batches):

        def as_frame(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
            # The feature id comes first, and in GeoJSON may share its name with a field.
            rest = batch.select(range(1, batch.num_columns))
            frame = rest.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            frame.index = batch[0].to_numpy()
            if about["geometry_type"] is None:
                return frame
            shapes = frame.pop(about["geometry_name"] or "wkb_geometry").to_numpy(object)
            shapes = shapely.from_wkb(shapes, on_invalid="ignore")
            return gpd.GeoDataFrame(frame, geometry=shapes, crs=about["crs"])

        yield as_frame(next(batches, None) or batches.schema.empty_table())
        yield from map(as_frame, batches)


def _address(path: Path) -> str:
    """GDAL does not look into the folders of a zip, which is how LION ships."""
    # GDAL may take a relative name for a connection to a server.
    path = path.absolute()
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        inner = [name.partition(".gdb/")[0] + ".gdb" for name in names if ".gdb/" in name]
        inner += [name.rpartition("/")[0] for name in names if name.lower().endswith(".shp")]
        if inner:
            return f"/vsizip/{path.as_posix()}/{inner[0]}"
    if path.suffix.lower() == ".gz":
        return f"/vsigzip/{path.as_posix()}"
    _require_plain_name(path, InputError)
    return str(path)


def _require_plain_name(path: Path, error: type[StreetMatchError]) -> None:
    """pyogrio parses a path as an address, and would use another file."""
    if not pyogrio.util.vsi_path(str(path)).endswith(str(path)):
        raise error(f"GDAL cannot use the path {path}. Rename it without '!' and ';'.")


def _layers(address: str, chosen: str | None) -> dict[str, str | None]:
    """Each layer's kind of geometry. GDAL lists the same five for every GPX file, empty or not."""
    layers = dict(pyogrio.list_layers(address).tolist())
    if chosen or "track_points" not in layers:
        return layers
    first = {name: pyogrio.raw.read(address, name, columns=[], max_features=1) for name in layers}
    return {name: layers[name] for name in layers if len(first[name][2])} or layers


def _choose_layer(path: Path, layers: dict[str, str | None], what: str, chosen: str | None) -> str:
    if chosen:
        if chosen not in layers:
            raise InputError(f"{path} has no layer '{chosen}'. It has: {', '.join(layers)}.")
        return chosen
    words = _GEOMETRY_WORDS.get(what, ())
    fitting = [name for name, kind in layers.items() if any(w in (kind or "") for w in words)]
    options = fitting or list(layers)
    if not options:
        raise InputError(f"{path} has no layers.")
    found = options[0] if len(options) == 1 else fields.named(options, *_plain_layers(what))
    if found is None:
        advice = f"Name one with --{what}-layer" if words else "Save them alone"
        raise InputError(
            f"It is unclear which layer of {path} holds the {what}: {', '.join(options)}. {advice}."
        )
    return found


def _plain_layers(what: str) -> list[str]:
    return [fields.plain(name) for name in _USUAL_LAYERS[what]]


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Give a path in a scratch folder; what is written there replaces `path` only on success."""
    path = Path(path).expanduser().absolute()
    if path.suffix.lower() == ".gpkg":
        _require_plain_name(path, OutputError)
    if path.exists() and not overwrite:
        raise OutputError(f"{path} already exists. Choose another name, or use --overwrite.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".streetmatch-", dir=path.parent) as folder:
            draft = Path(folder) / path.name
            yield draft
            # SQLite would replay an old file's journal into the new one.
            for journal in ("-wal", "-shm"):
                path.with_name(path.name + journal).unlink(missing_ok=True)
            draft.replace(path)
    except (OSError, *GDAL_ERRORS) as error:
        raise OutputError(f"{path} cannot be written: {error}") from error
