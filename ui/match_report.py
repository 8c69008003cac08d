"""A finished match, in a few sentences."""

from __future__ import annotations

from typing import Any

from .options import in_qgis_words

_LEFT_OUT = {
    "off_network": "off the network",
    "outlier": "left out as outlying",
    "invalid": "invalid",
}


def describe(summary: dict[str, Any]) -> tuple[str, str]:
    """The banner's level and text."""
    statuses = next(iter(summary["statuses"].values()))
    device = "GPU" if summary["device"] == "cuda" else "CPU"
    trips = f"{summary['trips']:,} trip{'s' * (summary['trips'] != 1)}"
    matched = f"{statuses.get('matched', 0):,} of {summary['points']:,} points"
    left_out = [f"{statuses[s]:,} {text}" for s, text in _LEFT_OUT.items() if statuses.get(s)]
    first = f"Matched {matched} in {trips} on the {device}"
    first += f"; {', '.join(left_out)}." if left_out else "."
    return "warning" if summary["notes"] else "done", in_qgis_words(
        "\n".join([first, *summary["notes"]])
    )


def describe_streets(streets: dict[str, Any]) -> str:
    kind = "LION: " if streets["kind"] == "LION" else ""
    return f"{kind}{streets['used']:,} of {streets['rows']:,} rows used. {streets['oneway']}"
