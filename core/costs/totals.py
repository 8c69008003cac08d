"""Read a table of one number for each trip."""

from __future__ import annotations

import functools

import numpy as np
import pandas as pd

from .. import files
from ..compiled import Array
from ..errors import InputError
from ..ids import as_numbers, as_text
from ..text_tables import TextFormat
from .options import CostOptions, totals_fields

_MISSING = ("", "na", "n/a", "#n/a", "null", "nan", "none", "-")


def read_totals(
    source: files.Source, options: CostOptions, encoding: str
) -> tuple[pd.Series, Array]:
    """The trips' ids, and their values: NaN where there is none."""
    pick = functools.partial(totals_fields, chosen=options.totals_field)
    frame = files.read(source, "totals", pick, text_format=TextFormat(encoding))
    if frame.empty:
        raise InputError("The table of totals has no rows.")
    trip_id, column = as_text(frame.iloc[:, 0]), frame.iloc[:, 1]
    text, values = as_text(column), as_numbers(column).to_numpy()

    def refuse(is_wrong: Array | pd.Series, why: str) -> None:
        if len(rows := np.flatnonzero(is_wrong)):
            trip, value = trip_id.iloc[rows[0]], text.iloc[rows[0]]
            raise InputError(f"The {column.name} of trip {trip} is '{value}', {why}")

    is_odd = ~np.isfinite(values) & ~text.str.lower().isin(_MISSING)
    refuse(is_odd, "which is no plain number. Leave out any units.")
    if not pd.api.types.is_numeric_dtype(column):
        refuse(_may_be_thousands(column), "which may be in thousands. Leave out such separators.")
    if options.rating is not None:
        refuse(values > options.rating, f"which is above the top mark of {options.rating:g}.")
    is_first = ~pd.DataFrame({"trip": trip_id.array, "value": values}).duplicated().to_numpy()
    is_again = is_first & trip_id.duplicated().to_numpy()
    refuse(is_again, "but an earlier row gives it another. Keep one row for each trip.")
    return trip_id[is_first], values[is_first]


def _may_be_thousands(column: pd.Series) -> Array:
    """1,234 is a decimal only where another value shows that the comma is the decimal mark."""
    text = column.astype("string[pyarrow]").fillna("").str.strip()
    is_grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").to_numpy(bool)
    has_comma = text.str.contains(",", regex=False).to_numpy(bool)
    commas_are_decimal = (text.str.contains(r",\d+$").to_numpy(bool) & ~is_grouped).any()
    return np.asarray(is_grouped & (has_comma != commas_are_decimal))
