"""Labelled trips as small, ready-made lattices that are shuffled and joined into batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..compiled import Array
from ..matching.inference import Dag
from ..matching.tokenizer import Features
from ..place.knowledge import Place
from ..ragged import starts_of
from ..transformer import builder_for, features_of
from ..trips import batches_of
from .corpus import Labelled
from .labels import label_moves

_FIXES_IN_EXAMPLE = 200


class Example(NamedTuple):
    features: Features
    run_start: Array
    hmm_scores: Array
    faults: Array

    @property
    def dag(self) -> Dag:
        source, target = self.features.source, self.features.target
        return Dag(self.run_start, source.astype(np.uint32), target.astype(np.uint32))


def examples_of(labelled: Labelled, place: Place | None = None) -> Iterator[Example]:
    network, builder = labelled.network, builder_for(labelled.network, place)
    for trips in batches_of(labelled.fixes.trip_start, _FIXES_IN_EXAMPLE):
        lattice = builder.build(labelled.fixes.of(trips))
        truth = labelled.truth.take(np.arange(trips.start, trips.stop))
        features = features_of(network, lattice, place)
        halved = (array.astype(f"{array.dtype.kind}{array.itemsize // 2}") for array in features)
        faults = label_moves(network, lattice, truth)
        yield Example(Features(*halved), lattice.dag.run_start, lattice.hmm_scores, faults)


def join(examples: Sequence[Example]) -> Example:
    parts = Features(*zip(*(example.features for example in examples), strict=True))  # type: ignore[arg-type]
    first_anchor, first_node, first_run = (
        starts_of(np.array(counts))
        for counts in (
            [len(anchors) for anchors in parts.anchors],
            [len(nodes) for nodes in parts.nodes],
            [len(example.run_start) - 1 for example in examples],
        )
    )

    def shifted(indices: Sequence[Array] | Array, by: Array) -> Array:
        return np.concatenate([part + shift for part, shift in zip(indices, by, strict=False)])

    features = Features(
        np.concatenate(parts.anchors),
        np.concatenate(parts.nodes),
        np.concatenate(parts.moves),
        shifted(parts.anchor_run, first_run),
        shifted(parts.node_anchor, first_anchor),
        shifted(parts.source, first_node),
        shifted(parts.target, first_node),
        np.concatenate(parts.belief),
    )
    run_start = shifted([example.run_start[:-1] for example in examples], first_node)
    return Example(
        features,
        np.append(run_start, first_node[-1]),
        np.concatenate([example.hmm_scores for example in examples]),
        np.concatenate([example.faults for example in examples]),
    )
