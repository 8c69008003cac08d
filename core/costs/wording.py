"""A fit's summary in words. Standard library only: QGIS imports this."""

from __future__ import annotations

from typing import Any

from .options import MEASURED, NEVER_DRIVEN, TIME, TOGETHER


def amount(value: float, quantity: str) -> str:
    if quantity == TIME:
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes:,} min {seconds:02} s" if minutes else f"{value:.3g} s"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def baseline_name(summary: dict[str, Any]) -> str:
    return "constant speed" if summary["quantity"] == TIME else "one cost per metre"


def trips_line(summary: dict[str, Any]) -> str:
    earlier = f" after {summary['earlier_trips']:,} earlier" if summary["earlier_trips"] else ""
    return (
        f"trips: {summary['trips']:,}{earlier}, observations: {summary['observations']:,}, "
        f"outliers: {summary['outliers']:,}"
    )


def segments_line(summary: dict[str, Any]) -> str:
    counts = summary["segments"]
    return (
        f"{counts[MEASURED]:,} measured, {counts[TOGETHER]:,} only driven together, "
        f"{counts[NEVER_DRIVEN]:,} never driven"
    )


def in_words(summary: dict[str, Any]) -> list[str]:
    quantity = summary["quantity"]
    lines = [trips_line(summary), f"costs: {segments_line(summary)}"]
    if summary["fixed_part"] is not None:
        lines.append(f"fixed part of each trip: {amount(summary['fixed_part'], quantity)}")
    if errors := summary["held_out"]:
        ours, theirs = (amount(errors[n], quantity) for n in ("mean_error", "baseline_mean_error"))
        lines.append(
            f"mean error on {errors['trips']:,} held-out trips: {ours}; "
            f"with {baseline_name(summary)}: {theirs}"
        )
    return [*lines, *summary["notes"]]
