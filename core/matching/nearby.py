"""Find the streets near a place, through the network's grid."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, bare_kernel, inlined, unsigned
from ..streets.network import BEGINS_LINK, GRID_CELL, LINK_GOES_ON, STEP_FLAGS, Shapes, bucket_of

SEARCH_RADIUS_M = 200.0
MOST_LINKS = 256
_FIRST_RADIUS_M = 25.0
_HASHES = 256

PROJECTION = np.dtype(
    [("link", "i4"), ("vertex", "i4"), ("share", "f8"), ("offset_m", "f8"), ("distance_m", "f8")]
)


class Scratch(NamedTuple):
    steps: Array
    listed_at: Array  # by a step's hash: where in `steps` it may be already
    found: Array


def new_scratch(shapes: Shapes) -> Scratch:
    return Scratch(
        np.empty(len(shapes.bucket_step) + 1, np.uint32),
        np.zeros(_HASHES, np.uint32),
        np.empty(MOST_LINKS, PROJECTION),
    )


@inlined
def _closest_steps(shapes: Shapes, x: float, y: float, radius: float, steps: Array) -> int:
    """Fill `steps` with the nearby steps on which a link stops nearing the place and leaves it."""
    xy, start, buckets = shapes.xy, shapes.bucket_start, len(shapes.bucket_start) - 1
    low, high = math.floor((y - radius) / GRID_CELL), math.floor((y + radius) / GRID_CELL)
    count, last, one = unsigned(0), unsigned(len(steps) - 1), unsigned(1)
    for column in range(
        math.floor((x - radius) / GRID_CELL), math.floor((x + radius) / GRID_CELL) + 1
    ):
        row = low
        while row <= high:
            bucket = bucket_of(column, row, buckets)
            rows = min(high + 1 - row, buckets - bucket)
            row += rows
            for entry in range(start[bucket], start[bucket + rows]):
                step = shapes.bucket_step[unsigned(entry)]
                a = unsigned(step >> STEP_FLAGS)
                b, c = a + one, a + one + unsigned(step & LINK_GOES_ON)
                dx, dy = xy[b, 0] - xy[a, 0], xy[b, 1] - xy[a, 1]
                px, py = x - xy[b, 0], y - xy[b, 1]
                nears = (x - xy[a, 0]) * dx + (y - xy[a, 1]) * dy > 0
                further = px * (xy[c, 0] - xy[b, 0]) + py * (xy[c, 1] - xy[b, 1])
                leaves = min(px * dx + py * dy, further) <= 0
                steps[count] = a
                count = min(count + unsigned((nears | (step & BEGINS_LINK > 0)) & leaves), last)
    return int(np.int64(count))


@inlined
def _project(xy: Array, vertex: int, x: float, y: float) -> tuple[float, float]:
    """How far along a step the nearest place lies, and the square of the distance to it."""
    end = vertex + unsigned(1)
    dx, dy = xy[end, 0] - xy[vertex, 0], xy[end, 1] - xy[vertex, 1]
    px, py = x - xy[vertex, 0], y - xy[vertex, 1]
    share = min(max((px * dx + py * dy) / (dx * dx + dy * dy), 0.0), 1.0)
    return share, (px - share * dx) ** 2 + (py - share * dy) ** 2


@inlined
def _without_repeats(scratch: Scratch, count: int) -> int:
    """A step is listed by each cell that it crosses. A repeat that slips through does no harm."""
    steps, kept = scratch.steps, unsigned(0)
    for index in range(count):
        step = steps[index]
        place = scratch.listed_at[step % unsigned(_HASHES)]
        is_new = (place >= kept) | (steps[place] != step)
        steps[kept], scratch.listed_at[step % unsigned(_HASHES)] = step, kept if is_new else place
        kept += unsigned(is_new)
    return int(np.int64(kept))


@inlined
def nearest_places(shapes: Shapes, anchor: Any, radius_m: float, scratch: Scratch) -> int:
    """Fill `found` with the nearest place on each link, or on each pass of one that bends back."""
    x, y, radius = anchor.x, anchor.y, radius_m / anchor.scale
    steps, found, near = scratch.steps, scratch.found, 0
    for index in range(_without_repeats(scratch, _closest_steps(shapes, x, y, radius, steps))):
        steps[unsigned(near)] = vertex = steps[index]
        near += _project(shapes.xy, vertex, x, y)[1] <= radius * radius
    count = 0
    for index in range(near):
        vertex = steps[index]
        share, square = _project(shapes.xy, vertex, x, y)
        link, distance = shapes.vertex_link[vertex], math.sqrt(square) * anchor.scale
        from_m = shapes.offset_m[vertex]
        offset = from_m + share * (shapes.offset_m[vertex + 1] - from_m)
        slot = count
        for other in range(count):
            apart_m = abs(found[other].offset_m - offset)
            is_close = apart_m < 1.6 * (found[other].distance_m + distance) + 20
            slot = other if (found[other].link == link) & is_close else slot
        if slot == MOST_LINKS:
            slot = _farthest(found)
        if slot == count or distance < found[slot].distance_m:
            place = found[slot]
            place.link, place.vertex, place.share = link, vertex, share
            place.offset_m, place.distance_m = offset, distance
            count += slot == count
    return count


@inlined
def _farthest(found: Array) -> int:
    farthest = 0
    for slot in range(len(found)):
        farthest = slot if found[slot].distance_m > found[farthest].distance_m else farthest
    return farthest


def nearest_street_m(shapes: Shapes, records: Array) -> Array:
    """For each anchor; infinite if there is none within the search radius."""
    nearest = np.full(len(records), np.inf)
    _measure_nearest(shapes, records, new_scratch(shapes).steps, nearest)
    return nearest


@bare_kernel
def _measure_nearest(shapes: Shapes, records: Array, steps: Array, nearest: Array) -> None:
    for index in range(len(records)):
        anchor, radius_m, square = records[index], _FIRST_RADIUS_M, np.inf
        while radius_m <= SEARCH_RADIUS_M and nearest[index] == np.inf:
            for step in range(
                _closest_steps(shapes, anchor.x, anchor.y, radius_m / anchor.scale, steps)
            ):
                square = min(square, _project(shapes.xy, steps[step], anchor.x, anchor.y)[1])
            if math.sqrt(square) * anchor.scale <= radius_m:
                nearest[index] = math.sqrt(square) * anchor.scale
            radius_m *= 2
