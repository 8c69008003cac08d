"""A model's tokens: the grid cells that it saw in training, and the directed streets of its map.

Both are stored by their coordinates, so the same streets serve in any format, order or CRS.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from ..compiled import Array
from ..errors import ModelError
from ..streets.network import Network
from .streets import Streets

CELL_M = 150 * 0.3048
_SAME_PLACE_M = 3.0


def cell_centres(xy: Array) -> Array:
    return np.asarray((np.floor(xy / CELL_M) + 0.5) * CELL_M)


def vocabulary_arrays(streets: Streets, seen_xy: Array) -> dict[str, Array]:
    """Longitude and latitude of each cell's centre, and of each street's start, middle and end."""
    places = {"cells": np.unique(cell_centres(seen_xy), axis=0), "streets": _outlines(streets)}
    unproject = streets.network.plane.unproject
    return {name: np.stack(unproject(xy[..., 0], xy[..., 1]), -1) for name, xy in places.items()}


class Vocabulary:
    """Raises ModelError if the streets are not those that the arrays were made from."""

    def __init__(self, arrays: Mapping[str, Array], streets: Streets) -> None:
        network = streets.network
        self.cell_xy, self.street_xy = (
            np.stack(network.plane.project(places[..., 0], places[..., 1])[:2], -1)
            for places in (arrays["cells"], arrays["streets"])
        )
        self._cells = KDTree(self.cell_xy)
        known, given = self.street_xy.reshape(-1, 6), _outlines(streets).reshape(-1, 6)
        apart, token = KDTree(known).query(given, p=np.inf, distance_upper_bound=_SAME_PLACE_M)
        back, twin = KDTree(given).query(known, p=np.inf, distance_upper_bound=_SAME_PLACE_M)
        if np.isinf(apart).any() or np.isinf(back).any():
            new, gone = streets.open_edges[np.isinf(apart)], arrays["streets"][np.isinf(back), 1]
            raise ModelError(_difference(network, new, gone, len(known)))
        self.edge_of_token = streets.open_edges[twin]
        # Edges -2 and -1 are the marks for a route's beginning and end.
        self.token_of_edge = np.append(
            np.zeros_like(network.graph.cost), [len(known), len(known) + 1]
        )
        self.token_of_edge[streets.open_edges] = token

    def cell_tokens(self, centres: Array) -> Array:
        """A cell that training never saw gets the token of the nearest that it did."""
        return np.asarray(self._cells.query(centres)[1])


def _outlines(streets: Streets) -> Array:
    edges = streets.open_edges[:, None]
    return streets.places(edges, streets.geometry.length_m[edges] * [0, 0.5, 1])


def _difference(network: Network, new_edges: Array, gone_places: Array, known: int) -> str:
    differences = []
    if len(gone_places):
        lon, lat = gone_places[0]
        which = f"{len(gone_places):,} of its {known:,} directed streets"
        differences.append(
            f"{which} are missing, moved or closed (one at longitude {lon:.5f}, latitude {lat:.5f})"
        )
    if len(new_edges):
        link, way = divmod(new_edges[0], 2)
        row = network.rows.iloc[network.stretches.row[network.stretches.start[link], way]]
        name = f", {row['name']}" if isinstance(row["name"], str) and row["name"] else ""
        example = f"one is segment {row['segment_id']}{name}"
        differences.append(f"{len(new_edges):,} directed streets here are new to it ({example})")
    return (
        f"This model was trained on another map: {', and '.join(differences)}. A seq2seq or bigru "
        "model knows one map only. Train one on these streets, or use a lattice model."
    )
