"""`seq2seq` and `bigru` as matchers. Of the lattice they use only the anchors."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ..compiled import Array
from ..matching.anchors import NO_PATH, OFF_NETWORK, Anchors
from ..matching.decode import LEG, OFF_STREETS, SKIPPED, Decoded
from ..matching.lattice import Lattice
from ..matching.nearby import SEARCH_RADIUS_M
from ..model_files import model_path, open_model
from ..neural import NeuralMatcher
from ..ragged import owners_of, spans, starts_of
from ..streets.network import Network
from .align import align
from .guide import windows_at
from .legs import legs_of, positions
from .search import GREEDY, Beam, Search, Translations
from .streets import Streets
from .vocabulary import Vocabulary
from .windows import Part, Translated, cut, join_by_agreement, join_keeping_the_first, spaced

_FILLED = 0.6  # of a window's street tokens, at the usual length of a street


class TranslatorMatcher(NeuralMatcher):
    """`is_plain` gives the paper's own decoding and join, whose routes can have gaps."""

    def __init__(self, model: str | None, device: str, is_plain: bool = False) -> None:
        self._path, self._stored = model_path(model), open_model(model)
        super().__init__(self._stored.about["architecture"], device)
        self.beam = GREEDY if is_plain else Beam()
        self._lock = threading.Lock()
        self._search: Search | None = None

    def describe(self) -> dict[str, Any]:
        checksum = self._stored.about["sha256"]
        return {"file": str(self._path), "architecture": self.name, "sha256": checksum}

    def own_builder(self, network: Network) -> None:
        return None

    def match(self, network: Network, lattice: Lattice) -> Decoded:
        return self._on_the_device(
            lambda device: self._match(self._search_on(network, device), lattice.anchors)
        )

    def _search_on(self, network: Network, device: str) -> Search:
        with self._lock:
            old = self._search
            if old is None or old.streets.network is not network or old.device != device:
                streets, model = Streets(network), self._stored.network
                vocabulary = Vocabulary(self._stored.arrays, streets)
                model = model if device == "cpu" else copy.deepcopy(model).to(device)
                self._search = old = Search(model, streets, vocabulary, device, self.beam)
            return old

    def _match(self, search: Search, anchors: Anchors) -> Decoded:
        anchor_leg, used, start = _on_the_streets(anchors)
        records, offset_m = anchors.records[used], np.zeros(len(anchor_leg))
        run_of = owners_of(anchors.run_start)
        all_legs, count, last_run = [np.zeros(0, LEG)], 0, -1
        for part, stop in self._parts(search, records, start):
            own = used[part.first : stop]
            legs, leg, offset_m[own] = legs_of(part, anchors.records[own], search.streets)
            run = run_of[own[0]]
            legs["trip"], anchor_leg[own] = (
                anchors.run_trip[run],
                np.where(leg < 0, leg, count + leg),
            )
            if count and anchors.run_trip[last_run] == anchors.run_trip[run]:
                is_return = anchor_leg[own[0] - 1] == OFF_STREETS
                within = NO_PATH if run == last_run else anchors.run_reason[run]
                legs["reason"][0] = OFF_NETWORK if is_return else within
            all_legs.append(legs)
            count, last_run = count + len(legs), run
        return Decoded(np.concatenate(all_legs, dtype=LEG), anchor_leg, offset_m)

    def _parts(self, search: Search, records: Array, start: Array) -> Iterator[tuple[Part, int]]:
        """Each connected route, and where its range of anchors stops."""
        if not len(records):
            return
        config, arrays = search.model.config, self._stored.arrays
        tokens = np.flatnonzero(spaced(records, start, arrays["interval_s"].item()))
        xy = positions(records)[tokens]
        most_m = _FILLED * config.window_streets * arrays["street_m"].item()
        bounds = pairwise(np.searchsorted(tokens, start).tolist())
        by_stretch = [list(cut(xy, *ends, config.window_points, most_m)) for ends in bounds]
        translated = _translated(search, xy, np.concatenate(by_stretch))
        for ranges, stop in zip(by_stretch, start[1:], strict=True):
            windows = [next(translated) for _ in ranges]
            if search.beam.is_plain:
                parts = join_keeping_the_first(windows)
            else:
                parts = join_by_agreement(windows, search.streets, xy)
            for part in parts:
                part.first = tokens[part.first]
            stops = [*(part.first for part in parts[1:]), stop]
            yield from ((p, end) for p, end in zip(parts, stops, strict=True) if end > p.first)


def _on_the_streets(anchors: Anchors) -> tuple[Array, Array, Array]:
    """Every anchor's leg so far; the anchors that have a street near; and their stretches.

    One far anchor between two near ones is an outlier. More of them cut the run.
    """
    is_near = anchors.records["nearest_m"] < SEARCH_RADIUS_M
    used = np.flatnonzero(is_near)
    run = owners_of(anchors.run_start)[used]
    begins = (np.diff(run, prepend=-1) > 0) | (np.diff(used, prepend=0) > 2)
    anchor_leg = np.full(len(is_near), OFF_STREETS)
    anchor_leg[used[~begins] - 1] = SKIPPED
    return anchor_leg, used, np.append(np.flatnonzero(begins), len(used))


def _translated(search: Search, xy: Array, ranges: Array) -> Iterator[Translated]:
    first, count = ranges[:, 0], ranges[:, 1] - ranges[:, 0]
    padded = first[:, None] + np.minimum(
        np.arange(search.model.config.window_points), count[:, None] - 1
    )
    found: Translations = search.translate(windows_at(search.streets, xy[padded], count))
    point_start, points = starts_of(count), xy[spans(first, count)]
    place = align(search.streets.geometry, found.start, found.edges, point_start, points).place
    for window, (low, high) in enumerate(pairwise(found.start)):
        edges, confidence = found.edges[low:high].tolist(), found.confidence[low:high].tolist()
        own = place[point_start[window] : point_start[window + 1]] - low
        yield Translated(int(first[window]), edges, confidence, own)
