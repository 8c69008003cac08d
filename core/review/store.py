"""Change a result's GeoPackage in place, in one transaction, while QGIS has it open.

GDAL's Python wrappers can only rewrite or extend a layer, and a correction replaces a few rows.
"""

from __future__ import annotations

import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import shapely

from .. import files
from ..errors import OutputError

_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_HEADER = struct.Struct("<2sBBi")
_WAIT_FOR_READERS_S = 10


class Store:
    """Frames hold shapes in a `geometry` column. Table and column names are never the user's."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # The triggers that keep GeoPackage's spatial indexes up to date call these.
        connection.create_function("ST_IsEmpty", 1, lambda blob: _shape(blob).is_empty)
        for side, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
            connection.create_function(name, 1, lambda blob, i=side: _shape(blob).bounds[i])
        self.geometry_column, self._srs_id = self.run(
            "SELECT column_name, srs_id FROM gpkg_geometry_columns "
            "WHERE table_name IN ('routes', 'costs')"
        ).fetchone()

    @cached_property
    def crs(self) -> pyproj.CRS:
        cursor = self.run("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [self._srs_id])
        row = dict(zip((c[0] for c in cursor.description), cursor.fetchone(), strict=True))
        # The second column is there for a CRS that the older form of WKT cannot express.
        is_old_form = row["definition"] != "undefined"
        return pyproj.CRS(row["definition" if is_old_form else "definition_12_063"])

    def run(self, statement: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def column_types(self, table: str) -> dict[str, str]:
        """Empty if there is no such table."""
        return dict(self.run("SELECT name, type FROM pragma_table_info(?)", [table]))

    def create(self, table: str, columns: dict[str, str], geometry: str | None = None) -> None:
        spatial = {self.geometry_column: geometry} if geometry else {}
        columns = {"fid": "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL", **spatial, **columns}
        self.run(f"CREATE TABLE {table} ({', '.join(' '.join(c) for c in columns.items())})")
        self.run(
            "INSERT INTO gpkg_contents (table_name, identifier, data_type, srs_id) "
            "VALUES (?, ?, ?, ?)",
            [table, table, *(("features", self._srs_id) if geometry else ("attributes", None))],
        )
        if geometry:
            self.run(
                "INSERT INTO gpkg_geometry_columns VALUES (?, ?, ?, ?, 0, 0)",
                [table, self.geometry_column, geometry, self._srs_id],
            )

    def index(self, table: str, column: str) -> None:
        self.run(f"CREATE INDEX IF NOT EXISTS {table}_by_{column} ON {table} ({column})")

    def read(self, table: str, columns: Sequence[str] = (), **where: Any) -> pd.DataFrame:
        """The rows, in stored order, that have the given values. A list allows any of its own."""
        names = [self.geometry_column if name == "geometry" else name for name in columns]
        listed = ", ".join(map(_quoted, names)) or "*"
        parts = [
            self.run(f"SELECT {listed} FROM {table} WHERE {test} ORDER BY fid", values)  # nosec B608
            for test, values in _conditions(where)
        ]
        frame = pd.DataFrame(
            [row for part in parts for row in part],
            columns=[column[0] for column in parts[0].description],
            dtype=object,
        )
        # With a null among them, ids would become floats, which cannot hold every integer.
        figures = [name for name in frame if not name.endswith("_id")]
        frame[figures] = frame[figures].infer_objects()
        if self.geometry_column in frame:
            blobs = [
                _wkb(blob) if isinstance(blob, bytes) else None
                for blob in frame[self.geometry_column]
            ]
            frame["geometry"] = shapely.from_wkb(np.array(blobs, dtype=object))
            frame = frame.drop(columns={self.geometry_column} - {"geometry"})
        return frame

    def replace(self, table: str, rows: pd.DataFrame, **where: Any) -> None:
        """Put `rows` in the place of those that `where` picks."""
        for test, values in _conditions(where):
            self.run(f"DELETE FROM {table} WHERE {test}", values)  # nosec B608
        known = self.column_types(table).keys() - {"fid"}
        columns = {
            name: _stored(rows[name]) for name in rows if name in known - {self.geometry_column}
        }
        if "geometry" in rows:
            header = _HEADER.pack(b"GP", 0, 1, self._srs_id)
            blobs = shapely.to_wkb(np.asarray(rows["geometry"], dtype=object))
            columns[self.geometry_column] = [blob and header + blob for blob in blobs]
        if len(rows):
            names, marks = ", ".join(map(_quoted, columns)), ", ".join("?" * len(columns))
            self._connection.executemany(
                f"INSERT INTO {table} ({names}) VALUES ({marks})",  # nosec B608
                zip(*columns.values(), strict=True),
            )


@contextmanager
def opened(path: str | Path) -> Iterator[Store]:
    """All that is done with the store is kept, or none of it."""
    try:
        with closing(connect(path)) as connection:
            # QGIS reads without locks, so the file must stay whole until the moment of the commit.
            connection.execute("PRAGMA cache_spill = OFF")
            with connection:
                connection.execute("BEGIN")
                yield Store(connection)
            # If QGIS has turned on a write-ahead log, a copy of the file alone must still be whole.
            connection.execute("PRAGMA wal_checkpoint(FULL)")
    except sqlite3.OperationalError as error:
        raise OutputError(f"The result in {path} cannot be changed: {error}.") from error


def connect(path: str | Path) -> sqlite3.Connection:
    return sqlite3.connect(files.existing_path(path, "result"), timeout=_WAIT_FOR_READERS_S)


def _conditions(where: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """One condition, or several if a list has more values than a statement can take."""
    single = {name: value for name, value in where.items() if not isinstance(value, list)}
    test = " AND ".join(["1", *(f"{name} IS ?" for name in single)])
    if len(single) == len(where):
        yield test, list(single.values())
    for name in where.keys() - single.keys():
        for start in range(0, max(len(where[name]), 1), 10_000):
            values = where[name][start : start + 10_000]
            listed = f"{name} IN ({', '.join('?' * len(values))})"
            listed += f" OR {name} IS NULL" if None in values else ""
            yield f"{test} AND ({listed})", [*single.values(), *values]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _stored(values: pd.Series) -> list[Any]:
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").str[:-3] + "Z"
    return values.to_numpy(object, copy=True, na_value=None).tolist()


def _wkb(blob: bytes) -> bytes:
    return blob[_HEADER.size + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def _shape(blob: bytes) -> shapely.Geometry:
    return shapely.from_wkb(_wkb(blob))
