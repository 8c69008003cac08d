"""The hidden Markov model's scores, as log-probabilities up to a constant.

Errors are heavy-tailed and correlated in time. The noise level is estimated along each trip,
and its taste for turns and detours from a first match, all shrunk toward the defaults here.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel
from .anchors import Anchors, apart_m, driving_s

_OFF_STREET_M = 90.0
_LOCAL_WEIGHTS = (1.0, 0.8, 0.6, 0.4, 0.25)
_USUAL_ERROR_M = 6.0
_PRIOR_ANCHORS = 4.0
_FAR_END_M = 50.0
_TOP_SPEED_MS = 45.0


class Tuning(NamedTuple):
    """Costs are in nats. The defaults are based on the fit of `core.training.tune_hmm`."""

    noise_floor_m: float = 3.3
    first_noise_gain: float = 1.4  # on the distance to the nearest street
    noise_gain: float = 0.7  # on the distance to the first match
    local_share: float = 0.5
    tail: float = 2.7  # Student's degrees of freedom
    error_weight: float = 1.65
    shared_error_s: float = 5.0  # fixes closer in time than this tell little more than one
    drift_weight: float = 0.5
    drift_s: float = 25.0
    detour_m: float = 12.0
    detour_in_s: float = 0.8
    detour_in_m: float = 0.04
    detour_in_noise: float = 0.5
    detour_bend: float = 4.0
    turn: float = 0.022  # for each metre of turn cost
    slow_street: float = 0.012  # for each metre that street speeds add to the cost
    u_turn: float = 4.5
    mid_street_u_turn: float = 1.0
    backing: float = 0.65
    speeding: float = 1.0
    skip: float = 8.5
    off: float = 6.5
    leave: float = 7.0
    broken: float = 24.0
    short_end: float = 1.75
    short_end_m: float = 10.0
    turn_adaptation: float = 0.4
    detour_adaptation: float = 0.5
    sharpness: float = 1.0


class Step(NamedTuple):
    """What all moves between two anchors share."""

    in_detour_m: float
    in_drift_m: float
    in_backing_m: float
    reach_m: float
    turn: float


@kernel
def estimate_noise(anchors: Anchors, error_m: Array, gain: float, tuning: Tuning) -> None:
    """Set each anchor's noise from the errors around it and the errors of its whole run."""
    reach = len(_LOCAL_WEIGHTS) - 1
    for run in range(len(anchors.run_trip)):
        first, stop = anchors.run_start[run], anchors.run_start[run + 1]
        total, weight = _PRIOR_ANCHORS * _USUAL_ERROR_M, _PRIOR_ANCHORS
        for anchor in range(first, stop):
            if error_m[anchor] < _OFF_STREET_M:
                total += error_m[anchor]
                weight += 1
        usual = total / weight
        for anchor in range(first, stop):
            total, weight = 0.3 * usual, 0.3
            for other in range(max(first, anchor - reach), min(stop, anchor + reach + 1)):
                if error_m[other] < _OFF_STREET_M:
                    total += _LOCAL_WEIGHTS[abs(other - anchor)] * error_m[other]
                    weight += _LOCAL_WEIGHTS[abs(other - anchor)]
            blend = tuning.local_share * total / weight + (1 - tuning.local_share) * usual
            anchors.records[anchor].noise_m = tuning.noise_floor_m + gain * blend


@inlined
def position_score(node: Any, anchor: Any, tuning: Tuning) -> float:
    weight = (anchor.spacing_s + 1) / (anchor.spacing_s + 1 + tuning.shared_error_s)
    if node.edge < 0:
        return -1e3 if anchor.is_forced else -weight * tuning.off
    ratio = node.distance_m / anchor.noise_m
    return -weight * tuning.error_weight * math.log(np.float32(1 + ratio * ratio / tuning.tail))


@inlined
def end_score(node: Any, driven_m: float, tuning: Tuning) -> float:
    """A route's end is doubtful on a street that is hardly driven, or far from its fix."""
    far = max(node.distance_m - _FAR_END_M, 0.0) / _FAR_END_M
    return float(-tuning.short_end * math.exp(-driven_m / tuning.short_end_m) - 2 * far)


@inlined
def step_between(a: Any, b: Any, tuning: Tuning, turns: float, detours: float) -> Step:
    """`turns` and `detours` say how much more of each this trip has than is usual."""
    seconds, noise_m = driving_s(a, b), (a.noise_m + b.noise_m) / 2
    detour_m = (
        tuning.detour_m
        + tuning.detour_in_s * min(seconds, 180.0)
        + tuning.detour_in_m * apart_m(a, b)
        + tuning.detour_in_noise * noise_m
    )
    reach_m = 40 + 3 * noise_m + _TOP_SPEED_MS * (b.last_s - a.first_s + 1)
    return Step(
        1 / (detour_m * detours),
        tuning.drift_weight / (1 + seconds / tuning.drift_s) / noise_m,
        tuning.backing / noise_m,
        1e9 if a.is_forced or b.is_forced else reach_m,
        tuning.turn / turns,
    )


@inlined
def chord_m(source: Any, target: Any, scale: float) -> float:
    return float(math.sqrt((source.x - target.x) ** 2 + (source.y - target.y) ** 2) * scale)


@inlined
def drift_m(source: Any, target: Any) -> float:
    """How much the GPS error changes from one node to the next."""
    return math.sqrt(
        (source.error_x - target.error_x) ** 2 + (source.error_y - target.error_y) ** 2
    )


@inlined
def drive_score(length_m: float, chord: float, drift: float, step: Step, tuning: Tuning) -> float:
    """All of a drive's score but its turns and street classes. A negative length is backing."""
    detour = max(length_m - chord, 0.0) * step.in_detour_m
    return -(
        2 * tuning.detour_bend * (math.sqrt(1 + detour * (1 / tuning.detour_bend)) - 1)
        + drift * step.in_drift_m
        + max(-length_m, 0.0) * step.in_backing_m
        + 20 * tuning.speeding * max(length_m * (1 / step.reach_m) - 1, 0.0)
    )


@inlined
def detour_worth_m(nats: float, step: Step, tuning: Tuning) -> float:
    """The most cost beyond the chord that a move can have, and lose no more than `nats`."""
    detour = nats * (1 + nats / (4 * tuning.detour_bend))
    return max(detour / step.in_detour_m, nats / tuning.turn)


@inlined
def broken_cost(a: Any, b: Any, tuning: Tuning) -> float:
    """A route goes to a user's pin by any way that there is."""
    return tuning.broken * (5.0 if a.is_forced or b.is_forced else 1.0)


@inlined
def skip_score(anchors: Array, source: int, target: int, tuning: Tuning) -> float:
    score = 0.0
    for skipped in range(source + 1, target):
        score -= np.inf if anchors[skipped].is_forced else tuning.skip
    return score
