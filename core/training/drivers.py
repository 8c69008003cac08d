"""Simulated drivers, each with a taste of its own in streets and turns."""

from __future__ import annotations

import heapq

import numpy as np

from ..compiled import Array, kernel
from ..matching.decode import LEG
from ..streets.network import COST_UNITS_IN_M, Graph

_STOP_THEN_U_TURN = 0.2
_U_TURN_M = 400.0
# Most streets are side streets, but most driving is not on them.
_ON_A_MAIN_ROAD, _STARTS_TO_CHOOSE = 0.35, 25


def drive(graph: Graph, rng: np.random.Generator, length_m: float) -> tuple[Array, Array]:
    """Legs of about this length, and the numbers of those on which the driver has an errand."""
    open_edges = np.flatnonzero(graph.is_open)
    starts = rng.choice(open_edges, _STARTS_TO_CHOOSE if rng.random() < _ON_A_MAIN_ROAD else 1)
    rank = graph.length_m[starts] * graph.speed_ms[starts] * np.exp(2 * graph.prominence[starts])
    edges = [int(starts[rank.argmax()])]
    haste, turn_dislike = rng.uniform(0.0, 1.3), rng.lognormal(0.1, 0.7)
    taste = (haste, turn_dislike, rng.uniform(0.03, 0.4), rng.uniform(0.0, 0.3))
    seed = int(rng.integers(1 << 30))
    errands, turns_back = [], []
    for share in rng.dirichlet(np.full(1 + rng.poisson(min(length_m / 4000, 3)), 2.0)):
        if len(edges) > 1:
            errands.append(len(edges) - 1)
            if graph.is_open[edges[-1] ^ 1] and rng.random() < _STOP_THEN_U_TURN:
                turns_back.append(len(edges) - 1)
                edges.append(edges[-1] ^ 1)
        edges.extend(_cheapest_way(graph, edges[-1], share * length_m, taste, seed, rng.random()))
    legs = np.zeros(len(edges), LEG)
    legs["edge"], legs["begins_part"][0] = edges, True
    legs["to_m"] = edge_m = graph.length_m[edges]
    for leg in turns_back:
        legs["to_m"][leg] = edge_m[leg] * rng.uniform(0.25, 1.0)
        legs["from_m"][leg + 1] = edge_m[leg] - legs["to_m"][leg]
    legs["from_m"][0] = legs["to_m"][0] * rng.random()
    legs["to_m"][-1] = rng.uniform(legs["from_m"][-1], legs["to_m"][-1])
    return legs, np.array(errands, np.int64)


@kernel
def _cheapest_way(
    graph: Graph, start: int, length_m: float, taste: tuple[float, ...], seed: int, pick: float
) -> Array:
    """This driver's way to a random place about `length_m` away, or as far as streets lead."""
    haste, turn_dislike, whim, love_of_main_roads = taste
    came_from = np.full(len(graph.cost), -1, np.int32)
    queue = [(0.0, 0.0, np.int64(start), np.int64(start))]
    destinations = [np.int64(start)]
    while queue and len(destinations) < 40:
        cost, driven_m, edge, before = heapq.heappop(queue)
        if came_from[edge] >= 0:
            continue
        came_from[edge] = before
        if edge != before ^ 1:
            if driven_m > length_m:
                destinations.append(edge)
                continue
            destinations[0] = edge
        for turn in range(graph.turn_start[edge], graph.turn_start[edge + 1]):
            onto = np.int64(graph.turn_edge[turn])
            if came_from[onto] < 0:
                mixed = ((onto // 2 + seed) * 0x1E3779B97F4A7C15 >> 20) * 0x2545F4914F6CDD1D
                liking = np.exp(whim * 3.46 * ((mixed >> 30 & 1023) / 1023 - 0.5))
                step = graph.length_m[onto] * (11.0 / graph.speed_ms[onto]) ** haste * liking
                step *= 1 - love_of_main_roads * graph.prominence[onto]
                step += graph.turn_cost[turn] / COST_UNITS_IN_M * turn_dislike
                step += _U_TURN_M * (onto == edge ^ 1)
                heapq.heappush(queue, (cost + step, driven_m + graph.length_m[onto], onto, edge))
    edge = destinations[1 + int(pick * (len(destinations) - 1)) if len(destinations) > 1 else 0]
    way = []
    while edge != start:
        way.append(edge)
        edge = np.int64(came_from[edge])
    return np.array(way[::-1])
