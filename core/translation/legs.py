"""Turn a translator's routes into the legs that every matcher gives, and obey the user's pins."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..compiled import Array
from ..matching.decode import LEG, SKIPPED
from .align import Alignment, align
from .streets import Streets
from .windows import Part, bridge

_OUTLIER_M = 40.0
_ON_THE_PIN_M = 0.5


def positions(records: Array) -> Array:
    return np.column_stack([records["x"], records["y"]])


def legs_of(part: Part, records: Array, streets: Streets) -> tuple[Array, Array, Array]:
    """The legs from the first of these anchors to the last, and each anchor's leg and offset."""
    xy = positions(records)
    for pin in np.flatnonzero(records["is_forced"]).tolist():
        _pass_through(pin, part, records, streets)
    place, offset_m, distance = _aligned(part.edges, xy, streets)
    driven, leg = slice(place[0], place[-1] + 1), place - place[0]
    legs = np.zeros(leg[-1] + 1, LEG)
    legs["edge"], legs["confidence"] = part.edges[driven], part.confidence[driven]
    legs["to_m"] = length_m = streets.geometry.length_m[legs["edge"]]
    # A street token cannot say where a U-turn was made, but the anchors show it.
    for out in np.flatnonzero(legs["edge"][1:] == legs["edge"][:-1] ^ 1):
        reached_m = np.append(offset_m[leg == out], length_m[out] - offset_m[leg == out + 1])
        if len(reached_m):
            legs["to_m"][out] = max(reached_m.max(), legs["from_m"][out])
            legs["from_m"][out + 1] = length_m[out] - legs["to_m"][out]
    legs["from_m"][0], legs["to_m"][-1], legs["begins_part"][0] = offset_m[0], offset_m[-1], True
    is_outlier = distance * records["scale"] > np.maximum(_OUTLIER_M, 3 * records["noise_m"])
    is_outlier[[0, -1]] = False
    return legs, np.where(is_outlier, SKIPPED, leg), offset_m


def _aligned(edges: list[int], xy: Array, streets: Streets) -> Alignment:
    edge_start, point_start = np.array([0, len(edges)]), np.array([0, len(xy)])
    return align(streets.geometry, edge_start, np.array(edges, np.int64), point_start, xy)


def _pass_through(pin: int, part: Part, records: Array, streets: Streets) -> None:
    """If the route misses the pin, go there and on by the cheapest way between its neighbours."""
    xy = positions(records)
    place, _, distance = _aligned(part.edges, xy, streets)
    near = [int(edge) for edge in streets.near(xy[pin][None])[0] if edge >= 0]
    apart = np.array([_aligned([edge], xy[pin][None], streets).distance[0] for edge in near])
    if distance[pin] < apart.min() + _ON_THE_PIN_M:
        return
    before, after = max(pin - 1, 0), min(pin + 1, len(xy) - 1)
    head = part.edges[: place[before] + 1] if before < pin else []
    tail = part.edges[place[after] :] if after > pin else []
    detours = []
    for edge in np.array(near)[apart < apart.min() + _ON_THE_PIN_M].tolist():
        stops = [*head[-1:], edge, *tail[:1]]
        ways = [bridge(streets, a, b, xy[before : after + 1]) for a, b in pairwise(stops)]
        if None not in ways:
            detours.append([stops[0], *(onto for way in ways for onto in way or ())])
    if detours:
        detour = min(detours, key=lambda edges: streets.network.graph.cost[edges].sum())
        rest = slice(len(part.edges) - len(tail[1:]), None)
        confidence = [1.0] * len(detour) + part.confidence[rest]
        part.replace_from(len(head[:-1]), detour + part.edges[rest], confidence)
