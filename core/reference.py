"""Read routes that are given from outside: a segment table, a match result, or lines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from . import fields, files
from .compiled import Array
from .errors import InputError
from .ids import as_ids, as_numbers, as_text, by_value, join_keys, places_of
from .matching.decode import decode
from .matching.lattice import LatticeBuilder
from .matching.route import assemble
from .metrics import TokenRoutes
from .plane import WGS84, layer_crs, transform
from .ragged import owners_of, spans, starts_by_owner
from .result import RouteSource, layer_of
from .streets.network import Network
from .trips import Fixes

ROUTE_FIELDS = ("trip_id", "matcher", "part", "seq", "segment_id", "forward")  # of a result
_COLUMNS = {
    "seq": ("seq", "sequence", "order"),
    "segment_id": ("segmentid", "id"),
    "forward": ("forward",),
    "part": ("part",),
    "matcher": ("matcher",),
}
_FORWARD = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}
_LINE_STEP_M = 20.0


@dataclass(frozen=True)
class KnownRoutes:
    trip_id: pd.Series
    routes: TokenRoutes
    part: Array  # by token
    rows: pd.DataFrame | None = None  # by token: the table that they were read from

    def find(self, trip_ids: pd.Series) -> Array:
        return places_of(trip_ids, self.trip_id)

    def table(self, network: Network) -> pd.DataFrame:
        trip, tokens = owners_of(self.routes.start), self.routes.tokens
        return pd.DataFrame(
            {
                "trip_id": self.trip_id.array[trip],
                "part": self.part,
                "seq": np.arange(len(tokens)) - self.routes.start[trip],
                "segment_id": network.rows["segment_id"].array[tokens // 2],
                "forward": tokens % 2,
            }
        )


def read_reference(source: RouteSource, network: Network) -> KnownRoutes:
    """One route for each trip; of a result that holds several, the first matcher's."""
    return next(iter(read_routes(source, network).values()))


def read_routes(
    source: RouteSource, network: Network, extra: Sequence[str] = ()
) -> dict[str, KnownRoutes]:
    """The routes of each matcher in the source, or of "routes" if it names none.

    Those of the `extra` fields that a table has are kept in `rows`.
    """
    segments = layer_of(source, "segments", (*ROUTE_FIELDS, *extra))
    pieces = files.pieces(
        source if segments is None else segments,
        "routes",
        lambda names: list(_roles(names, extra).values()),
    )
    frame = files.joined([files.without_repeats(piece, list(piece)) for piece in pieces])
    roles = _roles(list(frame.columns), extra)
    geometry = files.geometry_of(frame)
    is_table = {"segment_id", "forward"} <= roles.keys()
    if "trip" not in roles or not (is_table or geometry is not None):
        raise InputError(
            "Routes need the fields trip_id, seq, segment_id and forward, or else lines with a "
            "trip_id."
        )
    if frame.empty:
        raise InputError("There are no routes: the table is empty, or no trip travelled.")
    frame = frame.rename(columns={name: role for role, name in roles.items()})
    groups = (
        frame.groupby("matcher", sort=False, observed=True)
        if "matcher" in frame
        else [("routes", frame)]
    )
    read = _from_table if is_table else _from_lines
    return {str(matcher): read(rows, network) for matcher, rows in groups}


def _roles(names: list[str], extra: Sequence[str]) -> dict[str, str]:
    found = {role: fields.named(names, *usual) for role, usual in _COLUMNS.items()}
    found |= {name: fields.named(names, fields.plain(name)) for name in extra}
    found["trip"] = fields.recognise("trip", names)
    return {role: name for role, name in found.items() if name}


def _in_order(frame: pd.DataFrame) -> tuple[pd.DataFrame, Array, pd.Series]:
    trip, trip_ids = pd.factorize(frame["trip"], use_na_sentinel=False)
    keys = [as_numbers(frame[role]).to_numpy() for role in ("seq", "part") if role in frame]
    if "seq" in frame and len(odd := frame[~np.isfinite(keys[0])]):
        raise InputError(
            f"The routes' field 'seq' must be a number, but trip {odd['trip'].iloc[0]} has "
            f"'{odd['seq'].iloc[0]}'."
        )
    goes_on = np.diff(trip) == 0
    if (np.diff(trip) < 0).any() or any((goes_on & (key[1:] < key[:-1])).any() for key in keys):
        order = np.lexsort((*keys, trip))
        frame, trip = frame.iloc[order], trip[order]
    return frame, trip, as_ids(pd.Series(trip_ids))


def _from_table(frame: pd.DataFrame, network: Network) -> KnownRoutes:
    frame, trip, trip_ids = _in_order(frame)
    forward = by_value(frame["forward"], lambda codes: as_text(codes).str.lower().map(_FORWARD))
    if forward.isna().any():
        wrong = frame["forward"][forward.isna().to_numpy()].iloc[0]
        raise InputError(f"The routes' field 'forward' must be 1 or 0, not '{wrong}'.")
    street_keys = pd.Index(join_keys(network.rows["segment_id"]))
    if not street_keys.is_unique:
        raise InputError(
            f"Several streets have the id {street_keys[street_keys.duplicated()][0]}, so a table "
            "of routes is ambiguous. Match and read them with a unique --segment-id-field, "
            'or with --segment-id-field "" for the feature id.'
        )
    code, ids = pd.factorize(frame["segment_id"], use_na_sentinel=False)
    row = street_keys.get_indexer(join_keys(pd.Series(ids)))[code]
    if (row < 0).any():
        wrong = frame[row < 0].iloc[0]
        raise InputError(
            f"The route of trip {wrong['trip']} uses segment {wrong['segment_id']}, which is not "
            "among the drivable streets. Were the routes made for another map?"
        )
    tokens = 2 * row + forward.to_numpy(np.int64)
    part = as_numbers(frame["part"]).fillna(0).to_numpy(np.int64) if "part" in frame else 0 * row
    goes_on = np.flatnonzero((np.diff(trip) == 0) & (np.diff(part) == 0))
    turn, turns = pd.factorize((tokens[goes_on] << 32) + tokens[goes_on + 1])
    gaps = goes_on[~_connects(network, turns >> 32, turns & 0xFFFFFFFF)[turn]]
    if len(gaps):
        before, after = frame.iloc[gaps[0]], frame.iloc[gaps[0] + 1]
        raise InputError(
            f"The route of trip {before['trip']} has a gap: segment {before['segment_id']} does "
            f"not lead to segment {after['segment_id']} on these streets. Were the routes made "
            "for another map? A real break needs a new number in a 'part' field."
        )
    routes = TokenRoutes(starts_by_owner(trip, len(trip_ids)), tokens)
    return KnownRoutes(trip_ids, routes, part, frame)


def _connects(network: Network, first: Array, second: Array) -> Array:
    """Whether each first token ends at a node where the second begins, lawfully or not."""
    stretches = network.stretches
    is_open = stretches.row >= 0
    token = (2 * stretches.row + stretches.forward)[is_open]
    tail, head = stretches.label[is_open], stretches.label[:, ::-1][is_open]
    token, tail, head = np.append(token, token ^ 1), np.append(tail, head), np.append(head, tail)
    order = np.argsort(token, kind="stable")
    start = starts_by_owner(token, 2 * len(network.rows))
    counts = np.diff(start)[first]
    pair = np.repeat(np.arange(len(first)), counts)
    reached = head[order][spans(start[first], counts)]
    meets = np.isin((second[pair] << 32) + reached, (token << 32) + tail)
    return np.asarray(np.bincount(pair, meets, len(first)) > 0)


def _from_lines(frame: pd.DataFrame, network: Network) -> KnownRoutes:
    """Lines name no segments, so they are matched like very good GPS."""
    frame, trip, trip_ids = _in_order(frame)
    lines, feature = shapely.get_parts(frame.geometry.to_numpy(), return_index=True)
    is_line = shapely.length(lines) > 0
    if not is_line.any() or (shapely.get_dimensions(lines[is_line]) != 1).any():
        raise InputError("Routes without segment_id and forward fields must be lines.")
    xy, line = shapely.get_coordinates(lines[is_line], return_index=True)
    crs = layer_crs(frame.geometry.crs, None, "routes")
    x, y, _ = network.plane.project(*transform(xy[:, 0], xy[:, 1], crs, WGS84))
    dense = shapely.segmentize(shapely.linestrings(x, y, indices=line), _LINE_STEP_M)
    xy, line = shapely.get_coordinates(dense, return_index=True)
    scale = network.plane.project(*network.plane.unproject(xy[:, 0], xy[:, 1]))[2]
    start = starts_by_owner(trip[feature[is_line]][line], len(trip_ids))
    fixes = Fixes(start, xy, scale, np.full(len(xy), np.nan), np.zeros(len(xy), np.int8))
    lattice = LatticeBuilder(network).build(fixes)
    decoded = decode(network.graph, lattice, lattice.hmm_scores)
    routes = assemble(network, fixes, lattice.anchors, decoded)
    if not len(routes.driven()):
        raise InputError("None of the routes' lines follows the streets. Check both layers' CRS.")
    part = routes.part_numbers()[routes.drawn.segments["part"][routes.driven()]]
    return KnownRoutes(trip_ids, routes.tokens(len(trip_ids)), part)
