"""Users' ids and codes: kept as they are spelled, compared without padding."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .compiled import Array


def as_text(values: pd.Series) -> pd.Series:
    """Trimmed text, "" for nothing; ' 1', 1 and 1.0 are all "1"."""
    text = values.astype("string[pyarrow]").fillna("").str.strip()
    return text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def join_keys(values: pd.Series) -> pd.Series:
    """What ids are joined on: 0037001 equals 37001."""
    return as_text(values).str.replace(r"^0+(\d+)$", r"\1", regex=True)


def places_of(wanted: pd.Series, known: pd.Series) -> Array:
    """The place of each wanted id among the known, or -1. An id spelled exactly alike wins."""
    places = np.full(len(wanted), -1)
    for key in (join_keys, as_text):
        place = pd.Series(np.arange(len(known)), key(known))
        found = key(wanted).map(place[~place.index.duplicated()]).to_numpy(float, na_value=-1)
        places = np.where(found >= 0, found, places).astype(np.int64)
    return places


def as_ids(values: pd.Series) -> pd.Series:
    """Whole numbers stay numbers, and all else is text."""
    whole = pd.api.types.is_float_dtype(values) and (values.dropna() % 1 == 0).all()
    if whole or pd.api.types.is_integer_dtype(values):
        return values.astype("Int64")
    return values.astype("string[pyarrow]")


def as_numbers(values: pd.Series) -> pd.Series:
    """Floats, NaN where a value is no number. A comma is a decimal mark."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype("float64")
    text = values.astype("string[pyarrow]").str.strip().str.replace(",", ".", regex=False)
    is_number = text.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?").fillna(False)
    return text.where(is_number).astype("float64[pyarrow]").astype("float64")
