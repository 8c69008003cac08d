"""Read times as people store them."""

from __future__ import annotations

import zoneinfo
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from .compiled import Array
from .errors import InputError
from .ids import as_numbers, as_text
from .settings import Settings

_MISSING = (
    *("", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "NaT"),
    "0000-00-00 00:00:00",
)
_OFFSET = r"(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AaPp][Mm])?"
_DAY_AND_MONTH = r"^([A-Za-z]+,? |[\d:]+ (?:[AP]M )?)?(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b"
# Without a year and a clock, a parser would make one up.
_WHOLE_TIME = r"(?:\d{4}|-[A-Za-z]{3}-\d\d).*\d:\d\d|\d:\d\d.*\d{4}|^\d{4}-\d\d-\d\d|^\d{8}[T ]\d"
_DAY_S = 86400.0
_SPREADSHEET_EPOCH_DAYS = 25569
_EARLIEST_S, _LATEST_S = -2.3e9, 7.3e9  # about 1900 and 2200
_SAMPLE = 200


class _Stamps(NamedTuple):
    seconds: Array  # since 1970; where `is_local`, as a clock in the user's zone shows them
    is_local: Array | bool


def read_seconds(
    times: pd.Series, dates: pd.Series | None, settings: Settings, trip: Array | None = None
) -> Array:
    """Seconds since 1970 in UTC; NaN where a time is missing.

    `trip` numbers the rows' trips, within which their order can settle what a clock does not.
    """
    zone = _zone(settings.time_zone)
    trip = np.zeros(len(times), np.int8) if trip is None else trip
    seconds, is_local = _stamps(times, dates, settings.date_order, trip)
    # Databases write the year 1 or 9999 for no time. If most times are so, they are misread.
    is_wild, is_gap = (seconds < _EARLIEST_S) | (seconds > _LATEST_S), np.isnan(seconds)
    is_gap |= is_wild & (is_wild.sum() > len(times) / 2)
    seconds[is_wild] = np.nan
    gaps = times[is_gap]
    if (is_unread := ~as_text(gaps).isin(_MISSING)).any():
        row, value = next(iter(gaps[is_unread.to_numpy()].items()))
        if dates is not None:
            value = f"{dates[is_gap][is_unread.to_numpy()].iloc[0]} {value}"
        raise InputError(
            f"The field '{times.name}' of row {row} holds '{value}', which is not a time. Correct "
            'it, choose another time field, or use --time-field "" to take the rows in their order.'
        )
    if zone.key != "UTC" and np.any(is_local):
        rows = np.isfinite(seconds) & is_local
        seconds[rows] = _in_utc(seconds[rows], zone, trip[rows])
    return seconds


def _zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"'{name}' is not a time zone. Write it as America/New_York.") from error


def _stamps(times: pd.Series, dates: pd.Series | None, order: str | None, trip: Array) -> _Stamps:
    if pd.api.types.is_datetime64_any_dtype(times):
        return _Stamps(_since_1970(times), times.dt.tz is None)
    if pd.api.types.is_timedelta64_dtype(times):
        seconds = np.array(times.dt.total_seconds())
        if dates is not None and np.isfinite(midnight := _midnights(dates, order)).any():
            return _Stamps(midnight + seconds, True)
        return _Stamps(seconds, False)
    # Picking by a mask spares Arrow from joining a large column's pieces.
    is_sampled = np.zeros(len(times), bool)
    is_sampled[:: len(times) // _SAMPLE + 1] = True
    sample = as_text(times[is_sampled])
    sample = sample[~sample.isin(_MISSING)]
    if as_numbers(sample).notna().mean() > 0.5 if len(sample) else times.dtype.kind in "iuf":
        numbers = as_numbers(times).to_numpy(copy=True)
        days = None if dates is None or np.nanmax(numbers, initial=0) >= 240_000 else dates
        if days is not None and np.isfinite(midnight := _midnights(days, order)).any():
            return _Stamps(midnight + _time_of_day(numbers), True)
        return _from_numbers(numbers, trip)
    if len(sample) and sample.str.fullmatch(rf"{_CLOCK}\s*{_OFFSET}?").mean() > 0.5:
        seconds, is_local = _from_text(times, order, day="1970-01-01 ")
        if dates is not None:
            return _Stamps(seconds + _midnights(dates, order), is_local)
        return _Stamps(seconds + _DAY_S * _midnights_passed(seconds, trip), is_local)
    return _from_iso(times) or _from_text(times, order)


def _since_1970(stamps: pd.Series) -> Array:
    epoch = pd.Timestamp(0, unit="s", tz=stamps.dt.tz and "UTC")
    return np.array((stamps - epoch).dt.total_seconds(), np.float64)


def _from_numbers(numbers: Array, trip: Array) -> _Stamps:
    """Epoch times in any usual unit, 20240131235959, or a spreadsheet's days."""
    numbers[np.isinf(numbers)] = np.nan
    typical = abs(pd.Series(numbers).median())
    if 1.99e13 < typical < 2.1e13:
        text = as_text(pd.Series(numbers).round().astype("Int64"))
        return _Stamps(_since_1970(pd.to_datetime(text, "coerce", format="%Y%m%d%H%M%S")), True)
    if 30_000 < typical < 60_000:
        # As seconds, these steps would be quicker than any receiver's.
        steps = np.diff(np.unique(numbers[trip == np.bincount(trip).argmax()]))
        if pd.Series(steps).median() < 0.04:
            return _Stamps(((numbers - _SPREADSHEET_EPOCH_DAYS) * _DAY_S).round(2), True)
    unit = next((unit for unit in (1e9, 1e6, 1e3) if typical > unit * 1e8), 1.0)
    return _Stamps(numbers / unit, False)


def _time_of_day(numbers: Array) -> Array:
    """Beside a date, a number is a spreadsheet's share of the day, 235959, or seconds."""
    if np.nanmax(numbers, initial=0) < 1:
        return np.asarray((numbers * _DAY_S).round(2))
    hours, minutes, seconds = numbers // 10_000, numbers // 100 % 100, numbers % 100
    is_clock = not ((minutes >= 60) | (seconds >= 60)).any()
    return np.asarray(3600 * hours + 60 * minutes + seconds) if is_clock else numbers


def _midnights(dates: pd.Series, order: str | None) -> Array:
    code, days = pd.factorize(dates, use_na_sentinel=False)
    text = as_text(pd.Series(days)).str.replace(r"[T ]\d\d?:\d\d.*$", "", regex=True)
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    serial = as_numbers(text.where(text.str.fullmatch(r"[345]\d{4}"))).to_numpy()
    seconds = _from_text(text.mask(text.str.fullmatch(r"\d*"), "?") + " 00:00", order).seconds
    return np.asarray(np.fmax(seconds, (serial - _SPREADSHEET_EPOCH_DAYS) * _DAY_S)[code])


def _from_iso(times: pd.Series) -> _Stamps | None:
    """Arrow reads ISO 8601 many times faster, if every time has an offset or none has."""
    text = pa.chunked_array(pa.array(times.astype("string[pyarrow]")))
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            seconds, first = np.empty(len(text)), 0
            for chunk in text.chunks:
                known = pc.if_else(pc.equal(chunk, ""), None, chunk)
                stamps = known.cast(pa.timestamp("us", zone)).cast(pa.int64())
                seconds[first : first + len(chunk)] = stamps.to_numpy(zero_copy_only=False) / 1e6
                first += len(chunk)
            return _Stamps(seconds, zone is None)
    return None


def _from_text(times: pd.Series, order: str | None, day: str = "") -> _Stamps:
    code, distinct = pd.factorize(times, use_na_sentinel=False)
    text = day + as_text(pd.Series(distinct)).str.replace(r"\s+", " ", regex=True)
    text = text.str.replace("[\u00a0\u202f]", " ", regex=True)
    is_unclear = text.str.count(_DAY_AND_MONTH).to_numpy(bool)
    if is_unclear.any():
        text[is_unclear] = _year_first(text[is_unclear], order)
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    text = text.str.replace(
        r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 ", regex=True
    )  # as cameras write
    # dateutil would turn the sign of GMT+01:00 round, as POSIX does.
    text = text.str.replace(r" ?(?:UTC|GMT)([-+]\d)", r"\1", regex=True)
    seconds = np.full(len(text), np.nan)
    is_whole = text.str.contains(_WHOLE_TIME)
    for spelling in ("ISO8601", None, "mixed"):
        if (rest := np.isnan(seconds) & is_whole.to_numpy(bool)).any():
            chosen = spelling or guess_datetime_format(text[rest].iloc[0]) or "ISO8601"
            seconds[rest] = _since_1970(
                pd.to_datetime(text[rest], "coerce", utc=True, format=chosen)
            )
    is_local = ~text.str.contains(rf"(?:{_CLOCK}|[T ]\d{{6}})\s*{_OFFSET}").to_numpy(bool)
    return _Stamps(seconds[code], is_local[code])


def _year_first(text: pd.Series, order: str | None) -> pd.Series:
    if order is None:
        dates = text.str.replace(f"{_DAY_AND_MONTH}.*", r"\2 \3", regex=True).unique()
        first, second = np.array([date.split() for date in dates], int).T
        if (first > 12).any() == (second > 12).any() and (first != second).any():
            raise InputError(
                f"In '{text.iloc[0].removesuffix(' 00:00')}' it is unclear which is the day and "
                "which the month. Say so with --date-order day-first or --date-order month-first."
            )
        order = "month-first" if (second > 12).any() else "day-first"
    date = r"\4-\3-\2 \1" if order == "day-first" else r"\4-\2-\3 \1"
    text = text.str.replace(_DAY_AND_MONTH, date, regex=True)
    text = text.str.replace(r"^(\d\d-)", r"20\1", regex=True)
    return text.str.replace(r" (?:[A-Za-z]+,? )?[,T]? *(\d)", r" \1", regex=True).str.strip()


def _steps_back(seconds: Array, trip: Array) -> Array:
    """How far each time is behind the row before it in its trip."""
    return np.asarray(-pd.Series(seconds).groupby(trip).diff().fillna(0).clip(upper=0))


def _midnights_passed(seconds: Array, trip: Array) -> Array:
    """A clock without a date starts again at midnight, in a trip that is otherwise in order."""
    back = _steps_back(seconds, trip)
    is_in_order = np.bincount(trip, (back > 0) & (back <= _DAY_S / 2)) == 0
    return np.asarray(pd.Series((back > 0) & is_in_order[trip]).groupby(trip).cumsum())


def _in_utc(seconds: Array, zone: zoneinfo.ZoneInfo, trip: Array) -> Array:
    """The hour that repeats when clocks go back is summer time, until its trip steps back once."""
    code, minutes = pd.factorize(seconds // 60)
    local = pd.Series(pd.to_datetime(minutes * 60, unit="s"))
    summer, winter = (
        _since_1970(local.dt.tz_localize(zone, np.full(len(local), is_summer), pd.Timedelta("1h")))
        - minutes * 60
        for is_summer in (True, False)
    )
    shift, twice = summer[code], np.flatnonzero((summer != winter)[code])
    if len(twice):
        night = pd.factorize(trip[twice] * 1e6 + seconds[twice] // _DAY_S)[0]
        stepped = pd.Series(_steps_back(seconds[twice], night) > 0).groupby(night)
        later = twice[(stepped.cumsum() == 1) & (stepped.transform("sum") == 1)]
        shift[later] = winter[code[later]]
    return np.asarray(seconds + shift)
