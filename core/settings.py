"""What a user can choose for a match. Standard library only: QGIS imports this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import InputError

MATCHER_CHOICES = ("both", "transformer", "hmm")
DEVICE_CHOICES = ("auto", "cpu", "cuda")
DATE_ORDERS = ("day-first", "month-first")
DIRECTIONS = ("forward", "backward", "both", "closed")


@dataclass(frozen=True)
class Settings:
    """For each `*_field`, None recognises the field by its name and "" says there is none."""

    matcher: str = "both"
    model: str | None = None
    costs: str | None = None  # a fit of travel times, to choose and time the paths between fixes
    device: str = "auto"
    threads: int | None = None

    encoding: str = "utf-8"  # of text tables

    streets_layer: str | None = None
    streets_crs: str | None = None
    segment_id_field: str | None = None
    oneway_field: str | None = None
    oneway_codes: Mapping[str, str] = field(default_factory=dict)

    points_layer: str | None = None
    points_crs: str | None = None
    columns: Sequence[str] = ()  # of a text table without a header row
    trip_field: str | None = None
    time_field: str | None = None
    date_field: str | None = None
    x_field: str | None = None
    y_field: str | None = None
    source_id_field: str | None = None
    time_zone: str = "UTC"
    date_order: str | None = None
    carry: Sequence[str] = ()

    def __post_init__(self) -> None:
        require_choice("matcher", self.matcher, MATCHER_CHOICES)
        require_choice("device", self.device, DEVICE_CHOICES)
        if self.date_order is not None:
            require_choice("date order", self.date_order, DATE_ORDERS)
        for direction in self.oneway_codes.values():
            require_choice("meaning of a one-way code", direction, DIRECTIONS)
        if self.threads is not None and self.threads < 1:
            raise InputError(f"The number of threads must be 1 or more, not {self.threads}.")

    @property
    def matchers(self) -> tuple[str, ...]:
        return ("transformer", "hmm") if self.matcher == "both" else (self.matcher,)


def require_choice(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"The {what} must be one of {', '.join(choices)}, not '{value}'.")


def settings_from(options: Mapping[str, Any]) -> Settings:
    """Settings from the Python API's options, which may be paths, CRS objects and the like."""
    chosen = dict(options)
    for name in ("model", "costs", "streets_crs", "points_crs", "time_zone"):
        if chosen.get(name) is not None:
            chosen[name] = str(chosen[name])
    if isinstance(chosen.get("carry"), str):
        chosen["carry"] = [chosen["carry"]]
    if isinstance(chosen.get("columns"), str):
        chosen["columns"] = chosen["columns"].split(",")
    return Settings(**chosen)
