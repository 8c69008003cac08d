"""Copy a result, and keep its layers' styles in the table where QGIS looks for them."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pandas as pd

from ..errors import OutputError
from ..outputs import replacing
from .store import connect, opened

_TEXTS = (
    "f_table_catalog f_table_schema f_table_name f_geometry_column styleName styleQML styleSLD "
    "description owner ui"
)
_COLUMNS = {
    **dict.fromkeys(_TEXTS.split(), "TEXT DEFAULT ''"),
    "useAsDefault": "BOOLEAN",
    "update_time": "DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now'))",
}


def save_copy(result: str, output: str, styles: Sequence[dict[str, Any]] = ()) -> None:
    """Copy through SQLite, which includes changes that are still in a journal."""
    try:
        with replacing(output, overwrite=True) as draft:
            with closing(connect(result)) as source, closing(sqlite3.connect(draft)) as target:
                source.backup(target)
                target.execute("PRAGMA journal_mode = DELETE")
            store_styles(str(draft), styles)
    except sqlite3.Error as error:
        raise OutputError(f"{result} cannot be copied to {output}: {error}.") from error


def store_styles(result: str, styles: Sequence[dict[str, Any]]) -> None:
    """QGIS could write these rows, but would break the layers that it has open in the file."""
    with opened(result) as store:
        if styles and not store.column_types("layer_styles"):
            store.create("layer_styles", _COLUMNS)
        for style in styles:
            key = {name: style[name] for name in ("f_table_name", "styleName")}
            row = {**style, "f_geometry_column": store.geometry_column}
            store.replace("layer_styles", pd.DataFrame([row]), **key)
