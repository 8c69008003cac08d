"""Learn a place from labelled trips: from all for the model, and out of fold to train it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..batches import FIXES_IN_BATCH
from ..compiled import Array
from ..matching.inference import best_moves
from ..matching.lattice import LatticeBuilder
from ..place.cells import fit_cells
from ..place.habits import best_strength, count_turns
from ..place.knowledge import as_arrays
from ..trips import batches_of
from .corpus import Labelled
from .labels import label_moves


class PlaceFitter:
    def __init__(self, labelled: Labelled, origin: Array, stage: Callable[[str], None]) -> None:
        self._labelled = labelled
        # Copies of one trace are one drive, with one route and one set of errors.
        by_size = np.argsort(-np.diff(labelled.fixes.trip_start), kind="stable")
        self._drives = np.sort(by_size[np.unique(origin[by_size], return_index=True)[1]])
        self._trip, self._nodes = _true_nodes(labelled, self._drives, stage)

    def arrays(self, is_used: Array) -> dict[str, Array]:
        """What is learned from the trips that are marked."""
        count = self._turn_count(self._drives[is_used[self._drives]])
        return self._fit(count, self._nodes[is_used[self._trip]])

    def arrays_with(self, other: PlaceFitter) -> dict[str, Array]:
        """What is learned from all the trips of both."""
        count = self._turn_count(self._drives) + other._turn_count(other._drives)
        return self._fit(count, np.concatenate([self._nodes, other._nodes]))

    def _turn_count(self, trips: Array) -> Array:
        return count_turns(self._labelled.network, self._labelled.truth.take(trips))

    def _fit(self, count: Array, nodes: Array) -> dict[str, Array]:
        network, xy = self._labelled.network, np.column_stack([nodes["x"], nodes["y"]])
        error = np.column_stack([nodes["error_x"], nodes["error_y"]])
        leftward = np.column_stack([-nodes["heading_y"], nodes["heading_x"]])
        cells = (fit_cells(at, leftward, (leftward * error).sum(axis=1)) for at in (xy, xy + error))
        return as_arrays(network, count, best_strength(network.graph, count), *cells)


def _true_nodes(
    labelled: Labelled, trips: Array, stage: Callable[[str], None]
) -> tuple[Array, Array]:
    """Where on its true route each anchor lies, and the trip that it belongs to."""
    network, builder, fixes = (
        labelled.network,
        LatticeBuilder(labelled.network),
        labelled.take(trips).fixes,
    )
    owners, found = [], []
    for batch in batches_of(fixes.trip_start, FIXES_IN_BATCH):
        stage("Measuring the GPS error in each place")
        lattice = builder.build(fixes.of(batch))
        faults = label_moves(network, lattice, labelled.truth.take(trips[batch]))
        chosen = best_moves(lattice.dag, lattice.hmm_scores - faults)
        nodes = lattice.nodes[lattice.dag.target[chosen[faults[chosen] == 0]]]
        found.append(nodes[nodes["edge"] >= 0])
        run = np.searchsorted(lattice.anchors.run_start, found[-1]["anchor"], "right") - 1
        owners.append(trips[batch][lattice.anchors.run_trip[run]])
    return np.concatenate(owners), np.concatenate(found)
