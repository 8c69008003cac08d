"""A batch's routes in full: the segments driven and when, and where on them each fix lies."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Array, kernel
from ..metrics import TokenRoutes
from ..ragged import starts_by_owner
from ..streets.network import Network
from ..trips import IGNORED, INVALID, Fixes
from .anchors import Anchors
from .decode import OFF_STREETS, Decoded
from .segments import Drawn, draw_segments, leg_starts_m, segment_tokens

STATUSES = ("matched", "outlier", "off_network", "invalid", "ignored")
MATCHED, OUTLIER, OFF_NETWORK_FIX, INVALID_FIX, IGNORED_FIX = range(5)
_LEAST_OUTLIER_M = 40.0
_LEAST_TRAVEL_SPREAD_M = 15.0
_PULL_TO_ANCHOR = 0.05


class Routes(NamedTuple):
    drawn: Drawn
    part_start: Array  # into the segments
    part_trip: Array
    part_reason: Array
    part_travels: Array  # false for a vehicle that only stood there: it has points, no segments
    entry_s: Array  # by segment
    exit_s: Array
    status: Array  # by fix
    matched: Array  # the numbers of the matched fixes; the rest are by matched fix
    segment: Array
    along_m: Array
    layer_xy: Array
    distance_m: Array

    def driven(self) -> Array:
        """The numbers of the segments that belong in the result."""
        return np.flatnonzero(self.part_travels[self.drawn.segments["part"]])

    def part_numbers(self) -> Array:
        """Each part's number within its trip, from 0."""
        return np.arange(len(self.part_trip)) - np.searchsorted(self.part_trip, self.part_trip)

    def tokens(self, trips: int) -> TokenRoutes:
        segments = self.drawn.segments.take(self.driven())
        start = starts_by_owner(self.part_trip[segments["part"]], trips)
        return TokenRoutes(start, segment_tokens(segments))


def assemble(network: Network, fixes: Fixes, anchors: Anchors, decoded: Decoded) -> Routes:
    legs = decoded.legs
    starts_m = leg_starts_m(legs)
    drawn = draw_segments(network, legs, starts_m)
    segments, first_legs = drawn.segments, legs.compress(legs["begins_part"])
    part_start = starts_by_owner(segments["part"], len(first_legs))
    first, last = part_start[:-1], part_start[1:] - 1

    placed = np.flatnonzero(decoded.anchor_leg >= 0)
    leg = decoded.anchor_leg[placed]
    anchor_part, anchor_m = decoded.anchor_leg.copy(), np.zeros(len(anchors.records))
    anchor_part[placed] = (np.cumsum(legs["begins_part"]) - 1)[leg]
    anchor_m[placed] = starts_m[leg] + decoded.anchor_offset_m[placed] - legs["from_m"][leg]
    status, part, along_m = _place_fixes(
        fixes, anchors, anchor_part, anchor_m, drawn, drawn.vertex_start[part_start]
    )
    matched = np.flatnonzero(status == MATCHED)
    part, along_m = part[matched], along_m[matched]
    # Between the running maximum and minimum: never backwards, and unbiased at a stop.
    along_m = (np.maximum.accumulate(along_m) + np.minimum.accumulate(along_m[::-1])[::-1]) / 2
    segment = np.searchsorted(segments["from_m"], along_m - 1e-3) - 1
    segment = np.clip(segment, first[part], last[part])
    xy, layer_xy = (_interpolate(along_m, drawn.along_m, v) for v in (drawn.xy, drawn.layer_xy))
    error = xy - fixes.xy.take(matched, axis=0)
    distance_m = np.sqrt(error[:, 0] ** 2 + error[:, 1] ** 2) * fixes.scale[matched]

    seconds, fix_start = fixes.seconds[matched], starts_by_owner(part, len(first))
    first_fix, last_fix = fix_start[:-1], fix_start[1:] - 1
    of_part = segments["part"]
    exit_m = np.clip(segments["to_m"], along_m[first_fix][of_part], along_m[last_fix][of_part])
    exit_s = _interpolate(exit_m, along_m, seconds[:, None])[:, 0]
    exit_s[last] = seconds[last_fix]
    entry_s = np.roll(exit_s, 1)
    entry_s[first] = seconds[first_fix]
    return Routes(
        drawn,
        part_start,
        first_legs["trip"],
        first_legs["reason"],
        _travels(anchors.records.take(placed), anchor_part[placed], len(first)),
        entry_s,
        exit_s,
        status,
        matched,
        segment,
        along_m,
        layer_xy,
        distance_m,
    )


@kernel
def _interpolate(at: Array, known: Array, rows: Array) -> Array:
    """As np.interp for each column, but in one sweep, since `at` ascends."""
    values, place = np.empty((len(at), rows.shape[1])), 0
    for index in range(len(at)):
        while place + 1 < len(known) and known[place + 1] <= at[index]:
            place += 1
        after = min(place + 1, len(known) - 1)
        share = max(at[index] - known[place], 0.0) / max(known[after] - known[place], 1e-12)
        for column in range(rows.shape[1]):
            low = rows[place, column]
            values[index, column] = low + share * (rows[after, column] - low) if share else low
    return values


def _travels(anchors: Array, part: Array, parts: int) -> Array:
    """Whether a part's anchors spread further than its noise explains."""
    count = np.bincount(part, minlength=parts)

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(part, values, parts) / count)

    square = sum(mean((anchors[axis] - mean(anchors[axis])[part]) ** 2) for axis in "xy")
    spread_m = np.sqrt(square) * mean(anchors["scale"])
    return np.asarray(spread_m > np.maximum(_LEAST_TRAVEL_SPREAD_M, 2 * mean(anchors["noise_m"])))


@kernel
def _place_fixes(
    fixes: Fixes,
    anchors: Anchors,
    anchor_part: Array,
    anchor_m: Array,
    drawn: Drawn,
    part_vertex: Array,
) -> tuple[Array, Array, Array]:
    """Project each fix on the route between the anchors before and after its own."""
    size, xy, route_m = len(fixes.role), drawn.xy, drawn.along_m
    status, fix_part, along_m = np.full(size, OUTLIER, np.int8), np.full(size, -1), np.zeros(size)
    for fix in range(size):
        anchor = anchors.fix_anchor[fix]
        if fixes.role[fix] == INVALID or fixes.role[fix] == IGNORED:
            status[fix] = INVALID_FIX if fixes.role[fix] == INVALID else IGNORED_FIX
        elif anchor >= 0 and anchor_part[anchor] == OFF_STREETS:
            status[fix] = OFF_NETWORK_FIX
        if anchor < 0 or anchor_part[anchor] == OFF_STREETS:
            continue
        is_skipped = anchor_part[anchor] < 0
        before, after = max(anchor - 1, 0), min(anchor + 1, len(anchor_part) - 1)
        while before > 0 and anchor_part[before] == -1:
            before -= 1
        while after < len(anchor_part) - 1 and anchor_part[after] == -1:
            after += 1
        part = anchor_part[before if is_skipped else anchor]
        first, last = part_vertex[part], part_vertex[part + 1] - 1
        place_m = (anchor_m[before] + anchor_m[after]) / 2 if is_skipped else anchor_m[anchor]
        if is_skipped or anchors.records[anchor].fixes > 1:
            low = min(anchor_m[before], place_m) if anchor_part[before] == part else route_m[first]
            high = max(anchor_m[after], place_m) if anchor_part[after] == part else route_m[last]
            vertex = first + max(np.searchsorted(route_m[first:last], low) - 1, 0)
            expected_m, least, distance_m = place_m, np.inf, np.inf
            while vertex < last and route_m[vertex] <= high:
                dx, dy = xy[vertex + 1, 0] - xy[vertex, 0], xy[vertex + 1, 1] - xy[vertex, 1]
                px, py = fixes.xy[fix, 0] - xy[vertex, 0], fixes.xy[fix, 1] - xy[vertex, 1]
                share = min(max((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-12), 0.0), 1.0)
                apart_m = (
                    math.sqrt((px - share * dx) ** 2 + (py - share * dy) ** 2) * fixes.scale[fix]
                )
                at_m = route_m[vertex] + share * (route_m[vertex + 1] - route_m[vertex])
                misfit = apart_m + _PULL_TO_ANCHOR * abs(at_m - expected_m)
                if misfit < least:
                    least, distance_m, place_m = misfit, apart_m, min(max(at_m, low), high)
                vertex += 1
            if is_skipped and distance_m > max(
                _LEAST_OUTLIER_M, 3 * anchors.records[anchor].noise_m
            ):
                continue
        status[fix], fix_part[fix] = MATCHED, part
        along_m[fix] = min(max(place_m, route_m[first]), route_m[last])
    return status, fix_part, along_m
