"""A fit's summary in words. Standard library only: QGIS imports this."""

from __future__ import annotations

from typing import Any

from .options import MEASURED, NEVER_DRIVEN, TIME, TOGETHER, TOTAL


def amount(value: float, quantity: str) -> str:
    if quantity == TIME:
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes:,} min {seconds:02} s" if minutes else f"{value:.3g} s"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def baseline_name(summary: dict[str, Any]) -> str:
    return "constant speed" if summary["quantity"] == TIME else "one cost per metre"


def coverage(summary: dict[str, Any]) -> str:
    trips, counts = summary["trips"], summary["segments"]
    earlier = f", after {summary['earlier_trips']:,} earlier" if summary["earlier_trips"] else ""
    fixed = summary["fixed_part"]
    return (
        f"From {trips:,} trip{'s' * (trips != 1)}{earlier}: {counts[MEASURED]:,} costs measured, "
        f"{counts[TOGETHER]:,} only driven together, {counts[NEVER_DRIVEN]:,} never driven."
        + ("" if fixed is None else f" Each trip's fixed part is {amount(fixed, TOTAL)}.")
    )


def error(summary: dict[str, Any]) -> str:
    errors, baseline = summary["held_out"], baseline_name(summary)
    if errors is None:
        return "There are too few trips to hold any out, so the error is unknown."
    ours, theirs = errors["mean_error"], errors["baseline_mean_error"]
    return (
        f"Mean error on {errors['trips']:,} held-out trips: {amount(ours, summary['quantity'])}, "
        f"against {amount(theirs, summary['quantity'])} with {baseline}."
        + " The learned costs are no better."
        * (ours >= theirs)
    )


def in_words(summary: dict[str, Any]) -> list[str]:
    outliers = f"Outliers: {summary['outliers']:,} of {summary['observations']:,} observations."
    return [coverage(summary), outliers, error(summary), *summary["notes"]]
