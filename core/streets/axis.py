"""Places along lines that are laid end to end on one axis, in metres."""

from __future__ import annotations

import numpy as np

from ..compiled import Array
from ..ragged import owners_of, spans, starts_of
from .network import Network

_SLIVER_M = 0.05


def overlaps(low_m: Array, high_m: Array, from_m: Array, to_m: Array) -> tuple[Array, Array, Array]:
    """Each range and each of the sorted pieces that it covers, and the metres that they share."""
    first = np.searchsorted(to_m, low_m + _SLIVER_M)
    counts = np.maximum(np.searchsorted(from_m, high_m - _SLIVER_M) - first, 0)
    owner, piece = np.repeat(np.arange(len(low_m)), counts), spans(first, counts)
    shared_m = np.minimum(high_m[owner], to_m[piece]) - np.maximum(low_m[owner], from_m[piece])
    return owner, piece, np.maximum(shared_m, 0.0)


class StreetAxis:
    """The network's links. `token` is by stretch and way, and -1 where that way is closed."""

    def __init__(self, network: Network) -> None:
        shapes, stretches = network.shapes, network.stretches
        self.link_m = link_m = shapes.offset_m[shapes.vertex_start[1:] - 1]
        self.link_from_m = starts_of(np.ceil(link_m + 1).astype(np.int64))[:-1].astype(float)
        self.link_to_m = self.link_from_m + link_m
        self.vertex_m = self.link_from_m[shapes.vertex_link] + shapes.offset_m
        self.link = owners_of(stretches.start)
        self.to_m = self.link_from_m[self.link] + stretches.end_m
        self.from_m = np.roll(self.to_m, 1)
        self.from_m[stretches.start[:-1]] = self.link_from_m
        self.token = np.where(stretches.row >= 0, 2 * stretches.row + stretches.forward, -1)

    def places(self, along_m: Array, xy: Array) -> Array:
        """`xy` is by vertex, in the plane or in the layer's CRS."""
        return np.column_stack([np.interp(along_m, self.vertex_m, values) for values in xy.T])
