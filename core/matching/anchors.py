"""Reduce fixes to anchors, the places that the lattice decides on.

Fixes close together become one anchor, so a stop or a 1 Hz trace costs little and its jitter
averages out. A trip is cut into *runs* at long pauses and gaps; each run is matched alone.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel
from ..trips import IGNORED, INVALID, ORDINARY, Fixes

MERGE_RADIUS_M = 16.0
PAUSE_S = 900.0
_JITTER_M, _JITTER_FIXES = 50.0, 6
_PAUSE_RADIUS_M = 250.0
_SPIKE_M = 300.0
_SPIKE_SPEED_MS = 70.0
_UNTIMED_SPEED_MS = 10.0

BREAK_REASONS = (None, "pause", "gap", "off_network", "no_path")
NO_BREAK, PAUSE, GAP, OFF_NETWORK, NO_PATH = range(5)

ANCHOR = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "first_s", "last_s")),
        *((name, "f4") for name in ("scale", "spread_m", "spacing_s", "nearest_m", "noise_m")),
        *((name, "i4") for name in ("fixes", "first_node", "off_node", "best_node")),
        ("is_forced", "?"),
    ],
    align=True,
)


class Anchors(NamedTuple):
    records: Array
    run_start: Array
    run_trip: Array
    run_reason: Array  # why the run is apart from the one before
    fix_anchor: Array  # -1 for a fix that takes no part


@inlined
def _apart_m(fixes: Fixes, a: int, b: int) -> float:
    dx, dy = fixes.xy[a, 0] - fixes.xy[b, 0], fixes.xy[a, 1] - fixes.xy[b, 1]
    return float(math.sqrt(dx * dx + dy * dy) * fixes.scale[a])


@inlined
def _is_leap(fixes: Fixes, a: int, b: int) -> bool:
    reach = _SPIKE_M + _SPIKE_SPEED_MS * (fixes.seconds[b] - fixes.seconds[a])
    return bool(_apart_m(fixes, a, b) > reach)


@kernel
def _usable_fixes(fixes: Fixes, trip: int, usable: Array, same_as: Array) -> int:
    """List a trip's fixes without repeated rows and lone leaps that no vehicle could make."""
    count = 0
    for fix in range(fixes.trip_start[trip], fixes.trip_start[trip + 1]):
        if fixes.role[fix] == INVALID or fixes.role[fix] == IGNORED:
            continue
        if count and fixes.role[fix] == ORDINARY:
            last = usable[count - 1]
            if not fixes.seconds[fix] > fixes.seconds[last] and _apart_m(fixes, fix, last) == 0:
                same_as[fix] = last
                continue
        if count > 1 and fixes.role[usable[count - 1]] == ORDINARY:
            before, last = usable[count - 2], usable[count - 1]
            there_and_back = _is_leap(fixes, before, last) and _is_leap(fixes, last, fix)
            if there_and_back and not _is_leap(fixes, before, fix):
                count -= 1
        usable[count] = fix
        count += 1
    return count


@inlined
def _stays_at(anchor: Any, fixes: Fixes, coming: Array) -> bool:
    """Whether the next fix is at the anchor, or is jitter from which a later fix returns."""
    for fix in coming[:_JITTER_FIXES]:
        dx, dy = fixes.xy[fix, 0] - anchor.x, fixes.xy[fix, 1] - anchor.y
        distance_m = math.sqrt(dx * dx + dy * dy) * anchor.scale
        if distance_m < MERGE_RADIUS_M or distance_m > _JITTER_M:
            return bool(distance_m < MERGE_RADIUS_M)
    return False


@inlined
def _merge(anchor: Any, x: float, y: float, seconds: float) -> None:
    dx, dy = x - anchor.x, y - anchor.y
    anchor.fixes += 1
    anchor.x += dx / anchor.fixes
    anchor.y += dy / anchor.fixes
    anchor.spread_m += (
        math.sqrt(dx * dx + dy * dy) * anchor.scale - anchor.spread_m
    ) / anchor.fixes
    anchor.last_s = seconds


@inlined
def _measure_spacing(run: Array) -> None:
    """The time that each anchor stands for. Nothing else speaks for a run's ends."""
    run[0].spacing_s = run[len(run) - 1].spacing_s = PAUSE_S
    for index in range(1, len(run) - 1):
        run[index].spacing_s = (run[index + 1].first_s - run[index - 1].last_s) / 2


@kernel
def find_anchors(fixes: Fixes) -> Anchors:
    size = len(fixes.role)
    records = np.zeros(size, ANCHOR)
    run_start, run_trip = np.zeros(size + 1, np.int64), np.zeros(size, np.int64)
    run_reason = np.zeros(size, np.int8)
    fix_anchor, same_as = np.full(size, -1), np.full(size, -1)
    usable = np.empty(size, np.int64)
    anchors = runs = 0
    for trip in range(len(fixes.trip_start) - 1):
        count = _usable_fixes(fixes, trip, usable, same_as)
        seconds = 0.0
        for place in range(count):
            fix, before = usable[place], usable[max(place - 1, 0)]
            x, y, step_m = fixes.xy[fix, 0], fixes.xy[fix, 1], _apart_m(fixes, fix, before)
            is_timed = not math.isnan(fixes.seconds[fix])
            seconds = fixes.seconds[fix] if is_timed else seconds + 1 + step_m / _UNTIMED_SPEED_MS
            last = records[max(anchors - 1, 0)]
            is_forced = fixes.role[fix] != ORDINARY
            reason = NO_BREAK
            if place and is_timed and seconds - last.last_s > PAUSE_S:
                reason = PAUSE if step_m < _PAUSE_RADIUS_M else GAP
            elif place:
                is_near = _stays_at(last, fixes, usable[place:count])
                # A run's first and last fix stay alone: a mean would pull the route's ends in.
                at_end = anchors - 1 == run_start[runs - 1] or place == count - 1
                if is_near and not (at_end or is_forced or last.is_forced):
                    _merge(last, x, y, seconds)
                    fix_anchor[fix] = anchors - 1
                    continue
                is_parked = is_timed and last.last_s - last.first_s > PAUSE_S
                if is_parked and place < count - 1:
                    reason = PAUSE
            if place == 0 or reason != NO_BREAK:
                run_start[runs], run_trip[runs], run_reason[runs] = anchors, trip, reason
                runs += 1
            anchor = records[anchors]
            anchor.x, anchor.y, anchor.scale = x, y, fixes.scale[fix]
            anchor.first_s = anchor.last_s = seconds
            anchor.fixes, anchor.is_forced = 1, is_forced
            fix_anchor[fix] = anchors
            anchors += 1
    for fix in range(size):
        if same_as[fix] >= 0:
            fix_anchor[fix] = fix_anchor[same_as[fix]]
    run_start[runs] = anchors
    for run in range(runs):
        _measure_spacing(records[run_start[run] : run_start[run + 1]])
    return Anchors(
        records[:anchors], run_start[: runs + 1], run_trip[:runs], run_reason[:runs], fix_anchor
    )


@inlined
def apart_m(a: Any, b: Any) -> float:
    return float(math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2) * a.scale)


@inlined
def driving_s(a: Any, b: Any) -> float:
    """The time from anchor a to b, without the time that stood still in either."""
    inside = min(a.last_s - a.first_s, 6.0) + min(b.last_s - b.first_s, 6.0)
    return float(max(b.first_s - a.last_s + inside / 2, 0.5))
