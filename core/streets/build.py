"""Build the network: chain pieces into links, cost the turns, and index the shapes."""

from __future__ import annotations

import numpy as np

from ..compiled import Array, kernel
from ..ragged import owners_of, spans, starts_by_owner, starts_of
from .network import (
    BEGINS_LINK,
    COST_UNITS_IN_M,
    GRID_CELL,
    LINK_GOES_ON,
    RIGHT_ANGLE_TURN_M,
    SPEED_PREFERENCE,
    STEP_FLAGS,
    Graph,
    Network,
    Shapes,
    Stretches,
    bucket_of,
)
from .rows import DEFAULT_SPEED_KMH, StreetRows
from .topology import LAYER_X, LAYER_Y, SCALE, Pieces, X, Y, components, cut_into_pieces, steps_m

U_TURN_M = 200.0
DEAD_END_TURN_M = 120.0
_THROUGH_STREET_PREFERENCE = 0.06
_STRAIGHT_ON = np.radians(35)
_USUAL_STROKE_M = 800.0
_USUAL_KMH = (35.0, 45.0)
_HEADING_OVER_M = 12.0


def build_network(rows: StreetRows) -> Network:
    pieces = cut_into_pieces(rows)
    piece_m = np.add.reduceat(steps_m(pieces.vertices, pieces.start), pieces.start[:-1])
    piece, way, start = _links(pieces)
    ways = np.column_stack([way, 1 - way])
    first, last = start[:-1], start[1:] - 1

    counts = np.diff(pieces.start)[piece]
    from_vertex = np.where(way == 0, pieces.start[piece], pieces.start[piece + 1] - 1)
    vertices = pieces.vertices[spans(from_vertex, counts, 1 - 2 * way)]
    piece_start = starts_of(counts)
    vertex_start = piece_start[start]
    vertex_link = owners_of(vertex_start)
    along = np.cumsum(steps_m(vertices, vertex_start))
    offset_m = along - along[vertex_start[:-1]][vertex_link]
    xy = np.ascontiguousarray(vertices[:, [X, Y]])
    layer_xy = np.ascontiguousarray(vertices[:, [LAYER_X, LAYER_Y]])
    shapes = Shapes(
        vertex_start, xy, layer_xy, offset_m, vertex_link.astype(np.int32), *_grid(xy, vertex_link)
    )
    row, forward, label, node = (
        np.take_along_axis(values[piece], ways, axis=1)
        for values in (pieces.row, pieces.forward, pieces.label, pieces.node)
    )
    stretches = Stretches(start, offset_m[piece_start[1:] - 1], row, forward, label)

    speed_ms = rows.table["speed_kmh"].to_numpy()[row] / 3.6
    weight = np.maximum(piece_m[piece, None], 1e-6)
    link_speed = np.add.reduceat(weight, first) / np.add.reduceat(weight / speed_ms, first)
    tail = np.column_stack([node[first, 0], node[last, 1]])
    graph = _graph(
        shapes,
        tail.ravel(),
        (row[first] >= 0).ravel(),
        link_speed.ravel(),
        vertices[:, SCALE].min(),
    )

    is_other = (pieces.row[:, 1] >= 0) & (pieces.row[:, 1] != pieces.row[:, 0])
    is_used = np.column_stack([pieces.row[:, 0] >= 0, is_other])
    row_m = np.bincount(
        pieces.row[is_used], np.column_stack([piece_m, piece_m])[is_used], len(rows.table)
    )
    table = rows.table[["segment_id", "name", "speed_kmh", "road_class"]]
    table = table.astype({"name": "string", "road_class": "string"}).assign(length_m=row_m)
    report = rows.report | {"pieces": len(np.unique(components(tail, tail.max() + 1)[tail]))}
    return Network(
        shapes, graph, stretches, table, pieces.node_labels, pieces.plane, rows.crs, report
    )


def _links(pieces: Pieces) -> tuple[Array, Array, Array]:
    """Pieces in link order, whether each is reversed, and where each link starts.

    Links are oriented and numbered by place alone, so neither the order of rows nor the way
    they are drawn changes how a tie is broken.
    """
    node, leaves = pieces.node.ravel(), (pieces.row >= 0).ravel()
    by_node = np.argsort(node, kind="stable")
    a, b = by_node[np.bincount(node)[node[by_node]] == 2].reshape(-1, 2).T
    runs_on = (leaves[a] == leaves[b ^ 1]) & (leaves[b] == leaves[a ^ 1]) & (a // 2 != b // 2)
    partner = np.full(len(node), -1)
    partner[a[runs_on]], partner[b[runs_on]] = b[runs_on], a[runs_on]

    end = np.column_stack([pieces.start[:-1], pieces.start[1:] - 1])
    outer, inner = (
        np.round(pieces.vertices[index.ravel()][:, [X, Y]]) for index in (end, np.add(end, [1, -1]))
    )
    cell = outer // (4 * GRID_CELL)
    order = np.lexsort((*inner.T, *outer.T, *cell.T, partner >= 0))
    entered, start = _walk_chains(order, partner)
    return entered // 2, entered % 2, start


@kernel
def _walk_chains(ends: Array, partner: Array) -> tuple[Array, Array]:
    entered = np.empty(len(ends) // 2, np.int64)
    start = np.zeros(len(entered) + 1, np.int64)
    used = np.zeros(len(entered), np.bool_)
    count = links = 0
    for end in ends:
        if used[end // 2]:
            continue
        while end >= 0 and not used[end // 2]:
            used[end // 2] = True
            entered[count] = end
            count += 1
            end = partner[end ^ 1]
        links += 1
        start[links] = count
    return entered, start[: links + 1]


def _graph(shapes: Shapes, tail: Array, is_open: Array, speed: Array, least_scale: float) -> Graph:
    edges = np.arange(len(tail))
    first, last = shapes.vertex_start[:-1], shapes.vertex_start[1:] - 1
    link_m = np.maximum(shapes.offset_m[last], 0.1)
    length_m = np.repeat(link_m, 2)
    speed = speed * _toward_usual_speeds(speed[is_open], length_m[is_open])
    tail_xy = shapes.xy[np.column_stack([first, last]).ravel()]

    base = starts_of(np.ceil(link_m + 1).astype(np.int64))[:-1]
    along = base[shapes.vertex_link] + shapes.offset_m
    reach = np.minimum(_HEADING_OVER_M, shapes.offset_m[last])
    probe = np.column_stack([base + reach, along[last] - reach]).ravel()
    dx, dy = (np.interp(probe, along, shapes.xy[:, axis]) - tail_xy[:, axis] for axis in (0, 1))
    heading = np.arctan2(dy, dx)

    leaving = edges[is_open][np.argsort(tail[is_open], kind="stable")]
    node_start = starts_by_owner(tail[leaving], tail.max() + 1)
    head = tail[edges ^ 1]
    counts = np.diff(node_start)[head] * is_open
    source = np.repeat(edges, counts)
    target = leaving[spans(node_start[head], counts)]
    angle = (heading[target] - heading[source ^ 1]) % (2 * np.pi) - np.pi
    is_u_turn = target == source ^ 1
    angle[is_u_turn] = np.pi
    exits = np.bincount(source[~is_u_turn], minlength=len(edges))
    sharpness = np.interp(np.degrees(np.abs(angle)), [15, 80, 115, 170], [0, 1, 1.15, 3])
    u_turn_m = np.where(exits[source] == 0, DEAD_END_TURN_M, U_TURN_M)
    turn_m = np.where(is_u_turn, u_turn_m, RIGHT_ANGLE_TURN_M * sharpness)

    prominence = _prominence(source, target, angle, length_m)
    factor = (DEFAULT_SPEED_KMH / 3.6 / speed) ** SPEED_PREFERENCE
    factor = np.clip(factor * (1 - _THROUGH_STREET_PREFERENCE * prominence), 0.7, 1.6)
    return Graph(
        is_open,
        length_m.astype(np.float32),
        speed.astype(np.float32),
        np.ceil(length_m * factor * COST_UNITS_IN_M).astype(np.int32),
        tail_xy,
        exits.astype(np.int32),
        prominence.astype(np.float32),
        starts_of(counts).astype(np.int32),
        target.astype(np.int32),
        np.round(turn_m * COST_UNITS_IN_M).astype(np.int32),
        angle.astype(np.float32),
        float(factor[is_open].min() * least_scale * COST_UNITS_IN_M),
    )


def _toward_usual_speeds(speed_ms: Array, length_m: Array) -> float:
    """Speeds only rank the streets, so a layer that is slow or fast all over is scaled."""
    slow, fast = np.quantile(speed_ms, [0.25, 0.75], weights=length_m, method="inverted_cdf") * 3.6
    return float(max(_USUAL_KMH[0] / fast, 1.0) * min(_USUAL_KMH[1] / slow, 1.0))


def _prominence(source: Array, target: Array, angle: Array, length_m: Array) -> Array:
    """Long strokes tend to be main roads, which helps where a layer has no speeds or classes."""
    turns = np.argsort(np.abs(angle).round(3), kind="stable")
    turns = turns[np.abs(angle[turns]) < _STRAIGHT_ON]
    straightest_out, straightest_in = (
        turns[np.unique(edge[turns], return_index=True)[1]] for edge in (source, target)
    )
    mutual = np.intersect1d(straightest_out, straightest_in)
    stroke = components(np.column_stack([source[mutual], target[mutual]]), len(length_m))
    stroke_m = np.bincount(stroke, length_m)[stroke]
    return np.asarray(np.clip(np.log(stroke_m / _USUAL_STROKE_M) / 2, -1, 1))


def _grid(xy: Array, vertex_link: Array) -> tuple[Array, Array]:
    first = np.flatnonzero((vertex_link[1:] == vertex_link[:-1]) & (xy[1:] != xy[:-1]).any(axis=1))
    step = xy[first + 1] - xy[first]
    cuts = np.ceil(np.abs(step).max(axis=1) / GRID_CELL).astype(np.int64)
    owner = np.repeat(np.arange(len(first)), cuts)
    stride = step[owner] / cuts[owner, None]
    begin = xy[first[owner]] + stride * spans(np.zeros_like(cuts), cuts)[:, None]
    a, b = (np.floor(place / GRID_CELL).astype(np.int64) for place in (begin, begin + stride))
    buckets = 1 << max((4 * len(np.unique((a[:, 0] << 32) + a[:, 1]))).bit_length(), 12)
    corners = [bucket_of(p[:, 0], q[:, 1], buckets) for p in (a, b) for q in (a, b)]
    link = np.pad(vertex_link, 1, constant_values=-1)
    begins, goes_on = link[first] != link[first + 1], link[first + 3] == link[first + 1]
    steps = (first << STEP_FLAGS) + BEGINS_LINK * begins + LINK_GOES_ON * goes_on
    entries = np.unique((np.column_stack(corners) << 32) + steps[owner, None])
    start = starts_by_owner(entries >> 32, buckets)
    return start.astype(np.uint32), entries.astype(np.uint32)
