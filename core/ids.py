"""Users' ids and codes: kept as they are spelled, compared without padding."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .compiled import Array

_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# Thousands are set apart beyond doubt in 1,234.5 and 1.234,5 and 1 234.
_GAP = "[ '\u00a0\u202f]"
_GROUPED = rf"[-+]?\d{{1,3}}((,\d{{3}})+\.\d+|(\.\d{{3}})+,\d+|({_GAP}\d{{3}})+([.,]\d+)?)"
_THOUSANDS = r"([.,]\d+$)|[^-+\d](\d{3})"


def as_text(values: pd.Series) -> pd.Series:
    """Trimmed text, "" for nothing; ' 1', 1 and 1.0 are all "1"."""
    return by_value(values, _trimmed)


def join_keys(values: pd.Series) -> pd.Series:
    """What ids are joined on: 0037001 equals 37001, and é is é however it is stored."""
    return by_value(values, _key)


def by_value(values: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Codes repeat, so each is converted once."""
    if values.dtype == object:
        values = values.astype("string[pyarrow]")
    code, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.Series(convert(pd.Series(distinct)).array.take(code), values.index, name=values.name)


def _trimmed(values: pd.Series) -> pd.Series:
    text = values.astype("string[pyarrow]").fillna("").str.strip()
    return text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def _key(values: pd.Series) -> pd.Series:
    text = _trimmed(values).str.replace(r"^0+(\d+)$", r"\1", regex=True)
    is_plain = pc.all(pc.string_is_ascii(pa.array(text))).as_py()
    return text if is_plain else text.str.normalize("NFC")


def places_of(wanted: pd.Series, known: pd.Series) -> Array:
    """The place of each wanted id among the known, or -1.

    An id spelled exactly alike wins, and is then no other's: with both 007 and 7, they differ.
    """
    places, is_free = np.full(len(wanted), -1), np.ones(len(known), bool)
    for key in (_as_spelled, as_text, join_keys):
        rest, free = np.flatnonzero(places < 0), np.flatnonzero(is_free)
        if len(rest) and len(free):
            found = pc.index_in(pa.array(key(wanted.iloc[rest])), pa.array(key(known.iloc[free])))
            places[rest] = np.append(free, -1)[np.asarray(found.fill_null(-1))]
            is_free[places[places >= 0]] = False
    return places


def _as_spelled(values: pd.Series) -> pd.Series:
    return by_value(values, lambda distinct: distinct.astype("string[pyarrow]"))


def as_ids(values: pd.Series) -> pd.Series:
    """Whole numbers stay numbers if a GeoPackage can hold them, and all else is text."""
    is_whole = pd.api.types.is_signed_integer_dtype(values)
    if values.dtype.kind in "uf":
        numbers = values.astype("float64").dropna()
        is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2.0**63)).all()
    if is_whole:
        return values.astype("Int64")
    return values.astype("string[pyarrow]")


def as_numbers(values: pd.Series) -> pd.Series:
    """Floats, NaN where a value is no number. A comma is a decimal mark."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype("float64")
    if isinstance(values.dtype, pd.CategoricalDtype):
        numbers = np.append(as_numbers(values.cat.categories.to_series()), np.nan)
        return pd.Series(numbers[values.cat.codes], values.index, name=values.name)
    text = values.astype("string[pyarrow]")
    with suppress(pa.ArrowInvalid):
        numbers = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return pd.Series(numbers, values.index, name=values.name)
    text = text.str.strip().str.replace("\u2212", "-")
    if (is_grouped := text.str.fullmatch(_GROUPED).fillna(False)).any():
        text = text.mask(is_grouped, text.str.replace(_THOUSANDS, r"\1\2", regex=True))
    text = text.str.replace(",", ".", regex=False)
    is_number = text.str.fullmatch(_NUMBER).fillna(False)
    return text.where(is_number).astype("float64[pyarrow]").astype("float64")
