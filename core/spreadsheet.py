"""Keep users' text as text in a CSV file. Standard library only: QGIS imports this."""

from __future__ import annotations

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_cell(value: object) -> object:
    """A spreadsheet would run an id such as =1+1, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
