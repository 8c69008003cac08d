"""What a user can choose for a match. Standard library only: QGIS imports this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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
    device: str = "auto"
    threads: int | None = None

    streets_layer: str | None = None
    streets_crs: str | None = None
    segment_id_field: str | None = None
    oneway_field: str | None = None
    oneway_codes: Mapping[str, str] = field(default_factory=dict)

    points_layer: str | None = None
    points_crs: str | None = None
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
        _require("matcher", self.matcher, MATCHER_CHOICES)
        _require("device", self.device, DEVICE_CHOICES)
        if self.date_order is not None:
            _require("date order", self.date_order, DATE_ORDERS)
        for direction in self.oneway_codes.values():
            _require("meaning of a one-way code", direction, DIRECTIONS)
        if self.threads is not None and self.threads < 1:
            raise InputError(f"The number of threads must be 1 or more, not {self.threads}.")

    @property
    def matchers(self) -> tuple[str, ...]:
        return ("transformer", "hmm") if self.matcher == "both" else (self.matcher,)


def _require(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"The {what} must be one of {', '.join(choices)}, not '{value}'.")
