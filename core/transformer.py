"""The transformer as a matcher."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..models.device import mixed_precision, rounded_up
from ..models.file import BUNDLED, StoredModel, load_model
from ..models.lattice import LatticeTransformer, Tokens
from .compiled import Array
from .matching.decode import Decoded, decode
from .matching.lattice import Lattice, LatticeBuilder
from .matching.moves import MOST_SKIPPED
from .matching.tokenizer import Features, tokenize
from .model_files import model_path, reading
from .neural import NeuralMatcher
from .place.features import with_place
from .place.knowledge import Place, place_on
from .streets.network import Network

ANCHORS_IN_PIECE = 4000
_PLACE_LOCK = threading.Lock()
_last_place: list[Any] = [None, None, None]  # a network, a model, and its knowledge of that network


def builder_for(network: Network, place: Place | None) -> LatticeBuilder:
    return LatticeBuilder(network, search_graph=place.search_graph if place else None)


def features_of(network: Network, lattice: Lattice, place: Place | None) -> Features:
    features = tokenize(network.graph, lattice)
    return with_place(features, network.graph, place, lattice) if place else features


def run_model(model: LatticeTransformer, features: Features, device: str) -> torch.Tensor:
    """The correction to each move's score."""
    floats = model.score_move.weight.dtype
    anchors, nodes, moves = (rounded_up(len(array) + 1, 16, 64) for array in features[:3])

    def padded(array: Array, rows: int, filling: int = 0) -> torch.Tensor:
        kind = floats if array.dtype.kind == "f" else torch.int64
        values = torch.empty(rows, *array.shape[1:], dtype=kind)
        values[: len(array)], values[len(array) :] = torch.from_numpy(array), filling
        return values.to(device)

    # The spare rows form a run of their own.
    tokens = Tokens(
        padded(features.anchors, anchors),
        padded(features.nodes, nodes),
        padded(features.moves, moves),
        padded(features.anchor_run, anchors, -1),
        padded(features.node_anchor, nodes, anchors - 1),
        padded(features.source, moves, nodes - 1),
        padded(features.target, moves, nodes - 1),
        padded(features.belief, moves),
    )
    return model(tokens)[: len(features.moves)].float()


def corrections_to_scores(model: LatticeTransformer, features: Features, device: str) -> Array:
    corrections = np.empty(len(features.moves), np.float32)
    overlap = model.config.layers * model.config.reach + 2 * (MOST_SKIPPED + 1)
    with torch.inference_mode():
        for piece, wanted, moves in _pieces(features, overlap):
            corrections[moves] = run_model(model, piece, device)[wanted].cpu().numpy()
    # A lone fix gives the model nothing to read.
    is_lone = np.bincount(features.anchor_run)[features.anchor_run] == 1
    corrections[is_lone[features.node_anchor][features.target]] = 0.0
    return corrections


def _pieces(features: Features, overlap: int) -> Iterator[tuple[Features, slice, slice]]:
    """Ranges of anchors, each with all that the model sees around it: memory stays bounded.

    Each comes with the moves that it is there to score, as it numbers them and as the whole does.
    """
    count = len(features.anchors)
    cuts = np.linspace(0, count, -(-count // ANCHORS_IN_PIECE) + 1).astype(np.int64)
    for begin, end in itertools.pairwise(cuts):
        anchor = np.array([max(begin - overlap, 0), begin, end, end + overlap])
        node = np.searchsorted(features.node_anchor, anchor)
        move = np.searchsorted(features.target, node)
        anchors, nodes, moves = (slice(edges[0], edges[3]) for edges in (anchor, node, move))
        piece = Features(
            features.anchors[anchors],
            features.nodes[nodes],
            features.moves[moves],
            features.anchor_run[anchors],
            features.node_anchor[nodes] - anchor[0],
            np.maximum(features.source[moves] - node[0], 0),
            features.target[moves] - node[0],
            features.belief[moves],
        )
        yield piece, slice(move[1] - move[0], move[2] - move[0]), slice(move[1], move[2])


class Transformer(NeuralMatcher):
    def __init__(self, model: str | None, device: str) -> None:
        super().__init__("transformer", device)
        self._path = model_path(model)
        self._on_cpu = self._load("cpu")

    def own_builder(self, network: Network) -> LatticeBuilder | None:
        place = self._place(network)
        return None if place is None else builder_for(network, place)

    def match(self, network: Network, lattice: Lattice) -> Decoded:
        scores = lattice.hmm_scores
        if len(scores):
            scores = scores + self._corrections(features_of(network, lattice, self._place(network)))
        return decode(network.graph, lattice, scores)

    def describe(self) -> dict[str, Any]:
        about = self._on_cpu.about
        file = "bundled" if self._path == BUNDLED else str(self._path)
        return {"file": file, "architecture": about["architecture"], "sha256": about["sha256"]}

    def _place(self, network: Network) -> Place | None:
        if not self._on_cpu.arrays:
            return None
        with _PLACE_LOCK:
            # Kept from job to job, so that a corrected trip is matched again at once.
            if _last_place[0] is not network or _last_place[1] is not self._on_cpu:
                _last_place[:] = network, self._on_cpu, place_on(network, self._on_cpu.arrays)
            place: Place = _last_place[2]
            self.notes += [note for note in place.notes() if note not in self.notes]
        return place

    def _corrections(self, features: Features) -> Array:
        return self._on_the_device(
            lambda device: corrections_to_scores(self._network_on(device), features, device)
        )

    def _network_on(self, device: str) -> Any:
        return (self._on_cpu if device == "cpu" else self._load(device)).network

    def _load(self, device: str) -> StoredModel:
        with reading(self._path):
            return _stored(self._path, self._path.stat().st_mtime_ns, device)


@functools.lru_cache(maxsize=4)
def _stored(path: Path, modified_ns: int, device: str) -> StoredModel:
    stored = load_model(path)
    # Short floats halve a CPU's time where it has them. A GPU is not what limits a match.
    stored.network.to(device, mixed_precision(device) if device == "cpu" else None)
    return stored
