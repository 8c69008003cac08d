"""Limits on size. They lie far above real use, and keep a mistake from filling the memory."""

from __future__ import annotations

from .errors import InputError

MOST_ROWS = {
    "streets": 10_000_000,
    "points": 100_000_000,
    "routes": 200_000_000,
    "totals": 50_000_000,
}
MOST_POINTS_IN_A_TRIP = 5_000_000
MOST_STREET_KM = 2_000_000
LONGEST_STREET_STEP_KM = 200


def require_few_enough(rows: float, what: str) -> None:
    if rows > MOST_ROWS[what]:
        advice = "Clip them to the area of the trips." if what == "streets" else "Split the file."
        raise InputError(f"The {what} have more than {MOST_ROWS[what]:,} rows. {advice}")
