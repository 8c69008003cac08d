"""Cut trips into overlapping windows, and join the windows' routes again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..compiled import Array, kernel
from .streets import Streets

_LEAST_SHARE_OF_INTERVAL = 0.6
_OVERLAP = 0.3
_LEAST_BRIDGE_M, _BRIDGE_DETOUR = 2000.0, 3.0


class Translated(NamedTuple):
    """One window's route."""

    first: int  # of its points
    edges: list[int]
    confidence: list[float]
    place: Array  # of each point, among the edges


@dataclass
class Part:
    """A connected route, for the points from `first` until the next part's."""

    first: int
    edges: list[int]
    confidence: list[float]

    def replace_from(self, place: int, edges: list[int], confidence: list[float]) -> None:
        self.edges[place:], self.confidence[place:] = edges, confidence


@kernel
def spaced(records: Array, start: Array, interval_s: float) -> Array:
    """Which anchors become tokens: about as far apart as in training, and each stretch's ends."""
    is_kept = np.zeros(len(records), np.bool_)
    for stretch in range(len(start) - 1):
        last_s = -np.inf
        for index in range(start[stretch], start[stretch + 1]):
            anchor = records[index]
            is_due = anchor.last_s - last_s >= _LEAST_SHARE_OF_INTERVAL * interval_s
            if is_due or anchor.is_forced or index == start[stretch + 1] - 1:
                is_kept[index], last_s = True, anchor.last_s
    return is_kept


def cut(xy: Array, first: int, stop: int, points: int, most_m: float) -> Iterator[tuple[int, int]]:
    """Windows of at most `points`, and fewer where their route might be too long for the model."""
    along_m = np.append(0.0, np.cumsum(np.hypot(*np.diff(xy[first:stop], axis=0).T)))
    begin, end = 0, 1
    while True:
        within = int(np.searchsorted(along_m, along_m[begin] + most_m, side="right"))
        end = min(max(min(within, begin + points), end + 1), len(along_m))
        yield first + begin, first + end
        if end == len(along_m):
            return
        overlapping = end - int(np.ceil(_OVERLAP * (end - begin)))
        reaching = int(np.searchsorted(along_m, along_m[end] - most_m))
        begin = min(max(overlapping, reaching), end - 1)


def join_by_agreement(windows: Sequence[Translated], streets: Streets, xy: Array) -> list[Part]:
    """Change windows in the middle of the longest run of streets that the two agree on."""
    parts = [Part(windows[0].first, windows[0].edges.copy(), windows[0].confidence.copy())]
    for old, new in pairwise(windows):
        part, shared = parts[-1], old.place[new.first - old.first :]
        # The part ends as the old window does.
        places = np.maximum(shared + len(part.edges) - len(old.edges), 0)
        tail, head = part.edges[places[0] :], new.edges[: new.place[len(shared) - 1] + 1]
        agreed = SequenceMatcher(None, tail, head, autojunk=False).find_longest_match()
        if agreed.size:
            resume = agreed.b + agreed.size // 2
            leave = places[0] + agreed.a + agreed.size // 2
            part.replace_from(leave, new.edges[resume:], new.confidence[resume:])
            continue
        middle = (len(shared) - 1) // 2
        leave, resume = places[middle], new.place[middle + 1]
        way = bridge(streets, part.edges[leave], new.edges[resume], xy[new.first + middle :][:2])
        if way is None:
            part.replace_from(leave + 1, [], [])
            parts.append(Part(new.first + middle + 1, new.edges[resume:], new.confidence[resume:]))
        else:
            doubt = [min(part.confidence[leave], new.confidence[resume]) / 2] * len(way)
            rest = slice(resume + 1, None)
            part.replace_from(leave + 1, way + new.edges[rest], doubt + new.confidence[rest])
    return parts


def join_keeping_the_first(windows: Sequence[Translated]) -> list[Part]:
    """The paper's join: all of each window, then what the next has after their overlap."""
    part = Part(windows[0].first, windows[0].edges.copy(), windows[0].confidence.copy())
    for old, new in pairwise(windows):
        overlap_end = new.place[old.first + len(old.place) - new.first - 1]
        same = np.flatnonzero(np.equal(new.edges, part.edges[-1]))
        resume = 1 + (same[abs(same - overlap_end).argmin()] if len(same) else overlap_end)
        part.replace_from(len(part.edges), new.edges[resume:], new.confidence[resume:])
    return [part]


def bridge(streets: Streets, edge: int, to: int, ends_xy: Array) -> list[int] | None:
    apart_m = float(np.hypot(*(ends_xy[-1] - ends_xy[0])))
    own_m = float(streets.geometry.length_m[to])
    return streets.way(edge, to, _LEAST_BRIDGE_M + _BRIDGE_DETOUR * (apart_m + own_m))
