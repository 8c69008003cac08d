"""What a user can choose for a fit. Standard library only: QGIS imports this."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from .. import fields
from ..errors import InputError

TIME, TOTAL, RATING = "time", "total", "rating"
MEASURED, TOGETHER, NEVER_DRIVEN = "measured", "together", "never_driven"
_MOST_BANDS = 24


@dataclass(frozen=True)
class CostOptions:
    totals_field: str | None = None
    intercept: bool = False
    rating: float | None = None  # the top mark
    tie_directions: bool = False
    bands: Sequence[float] = ()  # the hours at which they begin
    strength: float | None = None  # None chooses it on held-out trips
    half_life: float | None = None  # in trips; None forgets nothing
    batch_size: int | None = None

    def __post_init__(self) -> None:
        hours = read_bands(self.bands) if isinstance(self.bands, str) else self.bands
        object.__setattr__(self, "bands", tuple(sorted({float(hour) for hour in hours})))
        is_sound = all(0 <= hour < 24 for hour in self.bands)
        if not is_sound or len(self.bands) == 1 or len(self.bands) > _MOST_BANDS:
            raise InputError(
                f"Time bands need 2 to {_MOST_BANDS} starting times from 0:00 to 23:59, "
                "such as 7, 10, 16, 19:30."
            )
        for name, least in (("strength", 0), ("half_life", 1), ("batch_size", 1), ("rating", 0)):
            value = getattr(self, name)
            if value is not None and not least <= value < math.inf:
                raise InputError(
                    f"The {name.replace('_', ' ')} must be {least} or more, not {value}."
                )

    @property
    def band_names(self) -> list[str]:
        clocks = ["{:02}:{:02}".format(*divmod(round(60 * hour), 60)) for hour in self.bands]
        return [f"{clock}-{clocks[(i + 1) % len(clocks)]}" for i, clock in enumerate(clocks)]


def read_bands(text: str) -> list[float]:
    """Read "7, 10, 16, 19:30"."""
    hours = []
    for word in filter(None, re.split(r"[,;\s]+", text)):
        clock = re.fullmatch(r"(\d\d?)(?::([0-5]\d))?", word)
        if clock is None:
            raise InputError(f"Write time bands like '7, 10, 16, 19:30', not '{text}'.")
        hours.append(int(clock[1]) + int(clock[2] or 0) / 60)
    return hours


def totals_fields(names: list[str], chosen: str | None) -> list[str]:
    """The field of the trip's id, and that of its total."""
    trip = fields.recognise("trip", names)
    if trip is None:
        raise InputError(f"The totals need a field trip_id. Their fields are: {', '.join(names)}.")
    if value := fields.existing(names, chosen, "totals"):
        others = [value] if value != trip else []
    else:
        others = [name for name in names if name != trip and fields.plain(name) not in ("", "fid")]
    if not others:
        raise InputError(f"The totals need a field of numbers beside '{trip}'.")
    if len(others) > 1:
        raise InputError(
            f"It is unclear which field holds the totals: {', '.join(others)}. "
            "Name one with --totals-field."
        )
    return [trip, *others]
