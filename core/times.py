"""Read times as people store them."""

from __future__ import annotations

import zoneinfo

import numpy as np
import pandas as pd

from .compiled import Array
from .errors import InputError
from .ids import as_numbers, as_text
from .settings import Settings

_EPOCH = pd.Timestamp(0, tz="UTC")
_ENDS_IN_OFFSET = r"\d:\d\d(?::\d\d)?(?:\.\d+)?\s*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b"
_CLOCK_ALONE = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?\s*(?:[AaPp][Mm])?"
_DAY_S = 86400.0
_SPREADSHEET_EPOCH_DAYS = 25569


def read_seconds(times: pd.Series, dates: pd.Series | None, settings: Settings) -> Array:
    """Seconds since 1970 in UTC; NaN where a time is missing."""
    zone = _zone(settings.time_zone)
    if pd.api.types.is_datetime64_any_dtype(times):
        return _seconds(times, zone)
    if pd.api.types.is_timedelta64_dtype(times):
        return np.asarray(times.dt.total_seconds())
    text = as_text(times)
    text = text.mask(text.isin(["", "NA", "N/A", "NULL", "null", "NaN", "nan", "None", "NaT"]))
    sample = text.dropna().iloc[:200]
    if sample.empty:
        return np.full(len(times), np.nan)
    if as_numbers(sample).notna().all():
        seconds = _from_numbers(as_numbers(text), zone)
    else:
        if sample.str.fullmatch(_CLOCK_ALONE).all():
            day = (
                "1970-01-01"
                if dates is None
                else as_text(dates).str.replace(r"[T ]00:00:00.*$", "", regex=True)
            )
            text = day + " " + text
        seconds = _from_text(text, zone, settings.date_order)
    unread = np.flatnonzero(np.isnan(seconds) & text.notna().to_numpy())
    if len(unread):
        raise InputError(
            f"The field '{times.name}' of point {times.index[unread[0]]} holds "
            f"'{text.iloc[unread[0]]}', which is not a time in {settings.time_zone}. Correct it, "
            'choose another time field, or use --time-field "" to take the points in their order.'
        )
    return seconds


def _zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"'{name}' is not a time zone. Write it as America/New_York.") from error


def _seconds(stamps: pd.Series, zone: zoneinfo.ZoneInfo) -> Array:
    if stamps.dt.tz is None:
        # The hour that repeats when clocks go back is summer time until the times step back.
        naive = stamps
        repeats = naive.dt.tz_localize(zone, "NaT", "shift_forward").isna() & naive.notna()
        stepped_back = (naive.diff() < pd.Timedelta(0)) & repeats & repeats.shift(fill_value=False)
        is_summer = stepped_back.groupby((~repeats).cumsum().to_numpy()).cumsum() == 0
        stamps = naive.dt.tz_localize(zone, is_summer.to_numpy(), pd.Timedelta(hours=1))
    return np.array((stamps - _EPOCH).dt.total_seconds(), np.float64)


def _from_numbers(numbers: pd.Series, zone: zoneinfo.ZoneInfo) -> Array:
    """Epoch times in any usual unit, 20240131235959, or a spreadsheet's days."""
    typical = abs(numbers.median())
    if 1.99e13 < typical < 2.1e13:
        return _seconds(
            pd.to_datetime(as_text(numbers), format="%Y%m%d%H%M%S", errors="coerce"), zone
        )
    steps = numbers.diff().abs()
    if 30_000 < typical < 60_000 and steps[steps > 0].median() < 0.01:
        local = ((numbers - _SPREADSHEET_EPOCH_DAYS) * _DAY_S).round(2)
        return _seconds(pd.to_datetime(local, unit="s"), zone)
    unit = next((unit for unit in (1e9, 1e6, 1e3) if typical > unit * 1e8), 1.0)
    return np.asarray(numbers / unit)


def _from_text(text: pd.Series, zone: zoneinfo.ZoneInfo, date_order: str | None) -> Array:
    day_leads = text.str.contains(r"^\d{1,2}[-/.]\d{1,2}[-/.]\d").fillna(False).to_numpy(bool)
    if day_leads.any():
        text = text.copy()
        text[day_leads] = _year_first(text[day_leads], date_order)
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    in_words = (stamps.isna() & text.str.contains(r"\d{4}.*\d:\d\d|\d:\d\d.*\d{4}")).fillna(False)
    if in_words.any():
        stamps[in_words] = pd.to_datetime(text[in_words], format="mixed", utc=True, errors="coerce")
    seconds = _seconds(stamps, zone)
    if zone.key != "UTC":
        is_local = ~text.str.contains(_ENDS_IN_OFFSET).fillna(True).to_numpy(bool)
        seconds[is_local] = _seconds(stamps[is_local].dt.tz_localize(None), zone)
    return seconds


def _year_first(text: pd.Series, date_order: str | None) -> pd.Series:
    if date_order is None:
        dates = pd.Series(text.str.slice(0, 10).unique()).str.extract(_DAY_AND_MONTH).dropna()
        first, second = dates[0].astype(int), dates[1].astype(int)
        if (first > 12).any() == (second > 12).any() and (first != second).any():
            raise InputError(
                f"In '{text.iloc[0]}' it is unclear which is the day and which the month. "
                "Say so with --date-order day-first or --date-order month-first."
            )
        date_order = "month-first" if (second > 12).any() else "day-first"
    order = r"\3-\2-\1" if date_order == "day-first" else r"\3-\1-\2"
    text = text.str.replace(_DAY_AND_MONTH, order, regex=True)
    return text.str.replace(r"^(\d\d-)", r"20\1", regex=True)
