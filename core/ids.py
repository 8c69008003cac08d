"""Users' ids and codes: kept as they are spelled, compared without padding."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from .compiled import Array

_WHOLE = r"^(-?\d+)\.0+$"


def as_text(values: pd.Series) -> pd.Series:
    """Trimmed text, "" for nothing; ' 1', 1 and 1.0 are all "1"."""
    return _cleaned(values, _WHOLE)


def join_keys(values: pd.Series) -> pd.Series:
    """What ids are joined on: 0037001 equals 37001."""
    return _cleaned(values, _WHOLE, r"^0+(\d+)$")


def _cleaned(values: pd.Series, *patterns: str) -> pd.Series:
    """Codes repeat, so each is cleaned once. Each pattern's group is what stays of its match."""
    if values.dtype == object:
        values = values.astype("string[pyarrow]")
    code, distinct = pd.factorize(values, use_na_sentinel=False)
    text = pd.Series(distinct).astype("string[pyarrow]").fillna("").str.strip()
    for pattern in patterns:
        text = text.str.replace(pattern, r"\1", regex=True)
    return pd.Series(text.array.take(code), values.index, name=values.name)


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
    text = values.astype("string[pyarrow]")
    with suppress(pa.ArrowInvalid):
        numbers = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return pd.Series(numbers, values.index, name=values.name)
    text = text.str.strip().str.replace(",", ".", regex=False).str.replace("\u2212", "-")
    is_number = text.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?").fillna(False)
    return text.where(is_number).astype("float64[pyarrow]").astype("float64")
