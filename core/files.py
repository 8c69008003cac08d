"""Read layers and tables from files, and replace files safely."""

from __future__ import annotations

import csv
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyogrio
import shapely

from . import fields
from .errors import InputError, OutputError

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
ColumnPicker: TypeAlias = Callable[[list[str]], list[str]]

_TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
_DELIMITERS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 30
_GEOMETRY_WORDS = {"streets": ("Line", "Curve"), "points": ("Point",)}
_USUAL_LAYERS = {
    "streets": ("lion", "streets"),
    "points": ("track_points", "points"),
    "routes": ("segments", "true_routes", "routes"),
    "totals": ("totals",),
}
GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)
_READ_ERRORS = (
    OSError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    pa.ArrowException,
    *GDAL_ERRORS,
    shapely.errors.ShapelyError,
)


def read(source: Source, what: str, pick: ColumnPicker, layer: str | None = None) -> pd.DataFrame:
    """The "streets", "points" or "routes": the picked columns and the geometry, if there is any.

    The index holds the feature ids, which for a text table count its rows from 1.
    """
    if isinstance(source, pd.DataFrame):
        return _picked(source, pick)
    path = existing_path(source, what)
    try:
        if _TEXT_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]}:
            return _read_text(path, pick)
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            is_geo = b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})
            return _picked((gpd if is_geo else pd).read_parquet(path), pick)
        return _read_layer(path, what, pick, layer)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except _READ_ERRORS as error:
        raise InputError(f"The {what} in {path} cannot be read: {error}") from error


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
    table = table[pick(list(table.columns))]
    if table.index.nlevels > 1:
        table = table.reset_index(drop=True)
    return table if geometry is None else gpd.GeoDataFrame(table, geometry=geometry.array)


def _read_layer(path: Path, what: str, pick: ColumnPicker, layer: str | None) -> pd.DataFrame:
    address = _address(path)
    layer = _choose_layer(path, dict(pyogrio.list_layers(address).tolist()), what, layer)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*Measured.*")
        names = pyogrio.read_info(address, layer=layer)
        id_column = [names["fid_column"]] if names["fid_column"] else []
        columns = pick([*names["fields"], *id_column])
        frame = pyogrio.read_dataframe(
            address,
            layer=layer,
            columns=columns,
            fid_as_index=True,
            force_2d=True,
            # Arrow is the faster way, but it does not turn arcs into lines.
            use_arrow=what == "points",
            datetime_as_string=True,
        )
    for name in set(columns) - set(frame.columns):
        frame[name] = frame.index
    return frame.rename_axis(None)


def _address(path: Path) -> str:
    """GDAL does not look for a geodatabase in the folders of a zip, which is how LION ships."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                folder, found, _ = name.partition(".gdb/")
                if found:
                    return f"/vsizip/{path.resolve().as_posix()}/{folder}.gdb"
    return str(path)


def _choose_layer(path: Path, layers: dict[str, str | None], what: str, chosen: str | None) -> str:
    if chosen:
        if chosen not in layers:
            raise InputError(f"{path} has no layer '{chosen}'. It has: {', '.join(layers)}.")
        return chosen
    words = _GEOMETRY_WORDS.get(what, ())
    fitting = [name for name, kind in layers.items() if any(w in (kind or "") for w in words)]
    options = fitting or list(layers)
    found = options[0] if len(options) == 1 else fields.named(options, *_plain_layers(what))
    if found is None:
        advice = f"Name one with --{what}-layer" if words else "Save them alone"
        raise InputError(
            f"It is unclear which layer of {path} holds the {what}: {', '.join(options)}. {advice}."
        )
    return found


def _plain_layers(what: str) -> list[str]:
    return [fields.plain(name) for name in _USUAL_LAYERS[what]]


def _read_text(path: Path, pick: ColumnPicker) -> pd.DataFrame:
    with pa.input_stream(str(path)) as stream:
        head = stream.read(1 << 20).splitlines()
    lines = [line.decode("utf-8-sig") for line in islice(head, _LINES_SEARCHED_FOR_HEADER)]
    header_line, delimiter, names = _find_header(lines, path)
    wkt = fields.named(names, "wkt", "geometry", "geom", "thegeom")
    columns = list(dict.fromkeys([*pick([n for n in names if n != wkt]), *filter(None, [wkt])]))
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise InputError(f"{path} has more than one column named '{repeated[0]}'.")
    table = pyarrow.csv.read_csv(
        str(path),
        pyarrow.csv.ReadOptions(skip_rows=header_line + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {delimiter}") else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
        ),
    )
    frame = table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    frame = frame.apply(lambda column: column.str.strip()) if len(frame) else frame
    frame = frame[(frame != "").any(axis=1)]
    frame.index += 1
    if wkt is None:
        return frame
    text = frame.pop(wkt).to_numpy(dtype=object)
    return gpd.GeoDataFrame(frame, geometry=shapely.from_wkt(text, on_invalid="ignore"))


def _find_header(lines: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """The line and delimiter that give the most known field names, then the most fields."""

    def merit(option: tuple[int, str, list[str]]) -> tuple[int, int]:
        names = option[2]
        return sum(fields.is_usual(name) for name in names), len(names)

    options = [
        (number, mark, [name.strip() for name in next(csv.reader([line], delimiter=mark))])
        for number, line in enumerate(lines)
        for mark in _DELIMITERS
        if line.strip()
    ]
    if not options:
        raise InputError(f"{path} is empty.")
    best = max(options, key=merit)
    return best if merit(best)[0] else max(options, key=lambda option: (-option[0], merit(option)))


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Give a path in a scratch folder; what is written there replaces `path` only on success."""
    path = Path(path).expanduser()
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
