"""Cut street rows into pieces that run from node to node."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..compiled import Array
from ..errors import InputError
from ..ids import as_ids, join_keys
from ..limits import MOST_STREET_KM
from ..plane import WGS84, Plane, centred_on, transform
from ..ragged import owners_of, spans, starts_by_owner, starts_of
from . import lion
from .rows import StreetRows

SNAP_M = 0.5
_SHARED_VERTEX_M = 0.02
_NODE_SPREAD_M = 25.0

# Columns of a vertex: the plane, the layer's own CRS, and the metres in one unit of the plane.
X, Y, LAYER_X, LAYER_Y, SCALE = range(5)


@dataclass(frozen=True)
class Pieces:
    """Axis 1 of `node` and `label` is start, end; that of `row` and `forward` is along, against."""

    vertices: Array
    start: Array  # offsets into vertices
    node: Array
    label: Array  # index into node_labels
    row: Array  # the street row that is driven in each direction; -1 where there is none
    forward: Array  # whether that is the way the row is drawn
    node_labels: pd.Series
    plane: Plane


def cut_into_pieces(rows: StreetRows) -> Pieces:
    vertices, start, line_row, plane = _single_lines(rows)
    table = rows.table.iloc[line_row]
    direction = table["direction"].to_numpy(object)
    open_ways = np.column_stack([direction != "backward", direction != "forward"])
    given = _given_nodes(table, vertices, start, line_row)
    if given is None:
        vertices, start = _add_vertices_at_touching_ends(vertices, start)
        vertices, start, line, node = _cut_at_shared_vertices(vertices, start)
        label, labels = node, pd.Series(np.arange(node.max() + 1), dtype="Int64")
        line_row, open_ways = line_row[line], open_ways[line]
    else:
        label, labels = given
        node = label
        if "nodelevelf" in table and "nodelevelt" in table:
            level = np.column_stack([lion.levels(table[f"nodelevel{end}"]) for end in "ft"])
            node = lion.split_by_level(
                label.ravel(), level.ravel(), open_ways[:, ::-1].ravel(), open_ways.ravel()
            ).reshape(-1, 2)
    row = np.where(open_ways, line_row[:, None], -1)
    forward = np.tile([True, False], (len(row), 1))
    pieces = Pieces(vertices, start, node, label, row, forward, labels, plane)
    # OSMnx stores a two-way street twice, and calls each row two-way. In LION they are two decks.
    may_merge = (row < 0).any(axis=1) | (rows.report["kind"] != "LION")
    return _merge_opposite_rows(pieces, may_merge)


def steps_m(vertices: Array, start: Array) -> Array:
    """The distance to each vertex from the one before it on its line."""
    step = np.hypot(np.diff(vertices[:, X]), np.diff(vertices[:, Y]))
    step = np.concatenate([[0.0], step * (vertices[1:, SCALE] + vertices[:-1, SCALE]) / 2])
    step[start[:-1]] = 0.0
    return step


def components(pairs: Array, count: int) -> Array:
    """Number the groups that `pairs` join."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _single_lines(rows: StreetRows) -> tuple[Array, Array, Array, Plane]:
    lines = rows.lines.copy()
    several = shapely.get_num_geometries(lines) > 1
    lines[several] = shapely.line_merge(lines[several], directed=True)
    parts, line_row = shapely.get_parts(lines, return_index=True)
    has_length = shapely.length(parts) > 0
    layer_xy, line = shapely.get_coordinates(parts[has_length], return_index=True)
    line_row = line_row[has_length]
    lon, lat = transform(layer_xy[:, 0], layer_xy[:, 1], rows.crs, WGS84)
    plane = centred_on(lon, lat)
    x, y, scale = plane.project(lon, lat)
    vertices = np.column_stack([x, y, layer_xy, scale])
    # The index of places grows with this length, which is the plane's and not the Earth's.
    if np.hypot(np.diff(x), np.diff(y))[np.diff(line) == 0].sum() > 1000 * MOST_STREET_KM:
        raise InputError(
            f"The streets are over {MOST_STREET_KM:,} km long in all. "
            "Check their CRS, or clip them to the area of the trips."
        )
    return vertices, starts_by_owner(line, len(line_row)), line_row, plane


def _end_vertices(start: Array) -> Array:
    return np.column_stack([start[:-1], start[1:] - 1])


def _given_nodes(
    table: pd.DataFrame, vertices: Array, start: Array, line_row: Array
) -> tuple[Array, pd.Series] | None:
    """The layer's own nodes, unless it has none or they disagree with its geometry."""
    if "from_node" not in table or "to_node" not in table:
        return None
    spelled = pd.concat([table["from_node"], table["to_node"]], ignore_index=True)
    keys = join_keys(spelled)
    # The loose parts of one row end at nodes that the layer does not name.
    same_row = line_row[1:] == line_row[:-1]
    unnamed = (keys == "").to_numpy(bool) | np.concatenate([[False], same_row, same_row, [False]])
    if unnamed.mean() > 0.2:
        return None
    node = pd.factorize(keys)[0]
    ends = vertices[_end_vertices(start).T.ravel()][:, [X, Y]]
    if unnamed.any():
        node[unnamed] = node.max() + 1 + np.arange(unnamed.sum())
        pairs = KDTree(ends).query_pairs(SNAP_M, output_type="ndarray")
        node = components(node[pairs[unnamed[pairs].any(axis=1)]], node.max() + 1)[node]
    by_name = np.argsort(unnamed, kind="stable")
    _, first, inverse = np.unique(node[by_name], return_index=True, return_inverse=True)
    first = by_name[first]
    node[by_name] = inverse
    if np.mean(np.hypot(*(ends - ends[first][node]).T) > _NODE_SPREAD_M) > 0.02:
        return None
    labels = as_ids(spelled).mask(unnamed).iloc[first].reset_index(drop=True)
    return node.reshape(2, -1).T, labels


def _add_vertices_at_touching_ends(vertices: Array, start: Array) -> tuple[Array, Array]:
    """Where a line ends on another that has no vertex there, give it one."""
    xy, line = vertices[:, [X, Y]], owners_of(start)
    ends = _end_vertices(start).ravel()
    loose = ends[KDTree(xy).query_ball_point(xy[ends], SNAP_M, return_length=True) == 1]
    lines, points = shapely.linestrings(xy, indices=line), shapely.points(xy[loose])
    point, touched = shapely.STRtree(lines).query(points, "dwithin", SNAP_M)
    other = touched != line[loose[point]]
    point, touched = point[other], touched[other]
    if not len(point):
        return vertices, start
    step = np.concatenate([[0.0], np.hypot(*np.diff(xy, axis=0).T)])
    along = np.cumsum(step)
    place = along[start[touched]] + shapely.line_locate_point(lines[touched], points[point])
    order = np.argsort(place)
    before = np.clip(np.searchsorted(along, place), start[touched] + 1, start[touched + 1] - 1)
    vertices = np.insert(vertices, before[order], vertices[loose[point[order]]], axis=0)
    return vertices, starts_of(np.diff(start) + np.bincount(touched, minlength=len(lines)))


def _cut_at_shared_vertices(vertices: Array, start: Array) -> tuple[Array, Array, Array, Array]:
    xy, line = vertices[:, [X, Y]], owners_of(start)
    is_end = np.zeros(len(xy), bool)
    is_end[_end_vertices(start)] = True
    pairs = KDTree(xy).query_pairs(SNAP_M, output_type="ndarray")
    a, b = pairs.T
    along = np.cumsum(steps_m(vertices, start))
    neighbours = (line[a] == line[b]) & (np.abs(along[a] - along[b]) < 4 * SNAP_M)
    coincide = np.hypot(*(xy[a] - xy[b]).T) < _SHARED_VERTEX_M
    pairs = pairs[~neighbours & (is_end[a] | is_end[b] | coincide)]
    group = components(pairs, len(xy))
    is_cut = is_end.copy()
    is_cut[pairs] = True
    cuts = np.flatnonzero(is_cut)
    ends = np.column_stack([cuts[:-1], cuts[1:]])[line[cuts[:-1]] == line[cuts[1:]]]
    # A sliver that starts and ends at one node is an artefact of snapping.
    sliver = along[ends[:, 1]] - along[ends[:, 0]] < 4 * SNAP_M
    ends = ends[~(sliver & (group[ends[:, 0]] == group[ends[:, 1]]))]
    if not len(ends):
        raise InputError("Every street is shorter than two metres. Check the layer's CRS.")
    counts = ends[:, 1] - ends[:, 0] + 1
    node = np.unique(group[ends], return_inverse=True)[1].reshape(-1, 2)
    return vertices[spans(ends[:, 0], counts)], starts_of(counts), line[ends[:, 0]], node


def _merge_opposite_rows(pieces: Pieces, may_merge: Array) -> Pieces:
    """Make one two-way piece of a street that is stored once for each direction."""
    way = (pieces.row[:, 0] < 0).astype(np.int64)
    everything = np.arange(len(way))
    counts = np.diff(pieces.start)
    ways = pd.DataFrame(
        {
            "piece": everything,
            "tail": pieces.node[everything, way],
            "head": pieces.node[everything, 1 - way],
            "vertices": counts,
            "x": np.add.reduceat(pieces.vertices[:, X], pieces.start[:-1]) / counts,
            "y": np.add.reduceat(pieces.vertices[:, Y], pieces.start[:-1]) / counts,
        }
    )[may_merge]
    pairs = ways[ways["tail"] < ways["head"]].merge(
        ways, left_on=["tail", "head", "vertices"], right_on=["head", "tail", "vertices"]
    )
    pairs = pairs[np.hypot(pairs["x_x"] - pairs["x_y"], pairs["y_x"] - pairs["y_y"]) < SNAP_M / 5]
    pairs = pairs.drop_duplicates("piece_x").drop_duplicates("piece_y")
    kept, merged = pairs["piece_x"].to_numpy(), pairs["piece_y"].to_numpy()
    row, forward = pieces.row.copy(), pieces.forward.copy()
    row[kept, 1 - way[kept]] = row[merged, way[merged]]
    forward[kept, 1 - way[kept]] = forward[merged, way[merged]]
    stays = np.ones(len(way), bool)
    stays[merged] = False
    return replace(
        pieces,
        vertices=pieces.vertices[np.repeat(stays, counts)],
        start=starts_of(counts[stays]),
        node=pieces.node[stays],
        label=pieces.label[stays],
        row=row[stays],
        forward=forward[stays],
    )
