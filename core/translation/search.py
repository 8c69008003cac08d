"""Translate windows into routes: a batched beam over connected successors, or the paper's way."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from ...models.translator import Choices, Source, Steps, Translator
from ..compiled import Array
from ..ragged import starts_of
from .guide import BEGIN, END, Guidance, Windows, guide, new_costs, source_arrays, whole_misfit
from .streets import Streets
from .vocabulary import Vocabulary

_CACHED_NUMBERS = {"cpu": 200_000_000, "cuda": 500_000_000}
_MOST_WINDOWS = {"cpu": 256, "cuda": 4096}
_NEAR_M, _WINDING = 50.0, 1.5


class Beam(NamedTuple):
    width: int = 4
    margin: float = 5.0  # nats below a window's best, at which a route is given up
    misfit: float = 0.2  # nats for each unit by which a route misses its cells
    progress: float = 0.6  # nats for each cell passed, or a route that lags would lead
    stray: float = 4.0  # nats for each junction and 100 m by which a route has left its cells
    is_plain: bool = False  # take the output layer's likeliest street, connected or not


GREEDY = Beam(width=1, margin=0.0, misfit=0.0, progress=0.0, stray=0.0, is_plain=True)


class Translations(NamedTuple):
    start: Array  # by window
    edges: Array
    confidence: Array


class _Routes(NamedTuple):
    window: Array
    score: Array
    edges: Array  # (routes, steps): BEGIN, the edges, and then END for ever


def on_device(arrays: Iterable[Array], device: str) -> list[torch.Tensor]:
    tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
    if device == "cpu":
        return tensors
    return [tensor.pin_memory().to(device, non_blocking=True) for tensor in tensors]


@dataclass(frozen=True)
class Search:
    model: Translator
    streets: Streets
    vocabulary: Vocabulary
    device: str
    beam: Beam

    def translate(self, windows: Windows) -> Translations:
        config = self.model.config
        cached = 4 * self.beam.width * config.window_streets * config.layers * config.width
        size = max(min(_CACHED_NUMBERS[self.device] // cached, _MOST_WINDOWS[self.device]), 1)
        with torch.inference_mode():
            parts = [
                _choose(self._finished(windows.take(slice(first, first + size))))
                for first in range(0, len(windows.points), size)
            ]
        counts, edges, confidence = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Translations(starts_of(counts), edges, confidence)

    def _finished(self, windows: Windows) -> _Routes:
        model, beam, size = self.model, self.beam, len(windows.points)
        most = model.config.window_streets
        source = Source(*on_device(source_arrays(windows, self.vocabulary), self.device))
        memory, state = model.encode(source), None
        window, chance = np.arange(size), np.zeros(size)
        edges, costs = np.full((size, most + 2), END), new_costs(size, windows.xy.shape[1])
        edges[:, 0] = BEGIN
        best_finished, finished = np.full(size, -np.inf), []
        for step in range(most + 1):
            before, entered = edges[:, step - 1].copy(), edges[:, step].copy()
            rows = np.arange(len(window))
            told = guide(self.streets.geometry, windows, window, before, entered, costs, rows)
            tokens = self.vocabulary.token_of_edge[entered]
            steps = (values[:, None] for values in (tokens, told.features, told.cursor + 1))
            [of_window] = on_device([window], self.device)
            hidden, state = model.decode(
                Steps(*on_device(steps, self.device)),
                [values.index_select(0, of_window) for values in memory],
                state,
            )
            row, onto, gain = self._choices(hidden[:, 0], told, step)
            if step == most:
                row, onto, gain = rows, np.full(len(rows), END), np.zeros(len(rows))
            elif step and beam.stray:
                strayed = _strayed_m(self.streets.geometry.head[entered], windows.xy[window])
                gain = gain - beam.stray * strayed[row] / 100 * (onto != END)

            whole = whole_misfit(costs, windows.points[window]) if step else told.misfit
            misfit = np.where(onto == END, whole[row], told.misfit[row])
            passed = np.where(onto == END, windows.points[window[row]], told.cursor[row])
            score = chance[row] + gain - beam.misfit * misfit + beam.progress * passed
            kept = _best_of_each(window[row], score, best_finished, beam)
            ends, goes_on = kept[onto[kept] == END], kept[onto[kept] != END]
            finished.append(_Routes(window[row[ends]], score[ends], edges[row[ends]]))
            np.maximum.at(best_finished, window[row[ends]], score[ends])
            if not len(goes_on):
                break
            parent = row[goes_on]
            window, edges, costs = window[parent], edges[parent], costs[parent]
            edges[:, step + 1], chance = onto[goes_on], chance[parent] + gain[goes_on]
            [picked] = on_device([parent], self.device)
            state = [values.index_select(0, picked) for values in state]
        return _Routes(*(np.concatenate(arrays) for arrays in zip(*finished, strict=True)))

    def _choices(
        self, hidden: torch.Tensor, told: Guidance, step: int
    ) -> tuple[Array, Array, Array]:
        """For each choice its route, its edge and its log-probability."""
        if self.beam.is_plain and not self.model.config.is_guided:
            edge_of_token = np.append(self.vocabulary.edge_of_token, [BEGIN, END])
            logits = self.model.output(hidden)
            logits[:, [BEGIN] if step else [BEGIN, END]] = -torch.inf
            gain, token = (values.cpu().numpy() for values in logits.log_softmax(1).max(dim=1))
            return np.arange(len(token)), edge_of_token[token], gain
        offered = (told.step, self.vocabulary.token_of_edge[told.edge], told.choice_features)
        gain = self.model.log_chances(hidden, Choices(*on_device(offered, self.device)))
        return told.step, told.edge, gain.cpu().numpy()


def _strayed_m(xy: Array, cells: Array) -> Array:
    """How far each place lies from the way between any two successive cells of its window.

    Going straight on is always likely, so a route that has missed its turn would run on for free.
    """
    apart = np.linalg.norm(cells - xy[:, None], axis=2)
    hops = np.linalg.norm(np.diff(cells, axis=1), axis=2)
    aside = (apart[:, 1:] + apart[:, :-1] - _WINDING * hops).min(axis=1) / 2
    return np.asarray(np.maximum(aside - _NEAR_M, 0))


def _best_of_each(window: Array, score: Array, best_finished: Array, beam: Beam) -> Array:
    order = np.lexsort((-score, window))
    window, score = window[order], score[order]
    first = np.searchsorted(window, window)
    least = np.maximum(score[first], best_finished[window]) - beam.margin
    return np.asarray(order[(np.arange(len(order)) - first < beam.width) & (score >= least)])


def _choose(routes: _Routes) -> tuple[Array, Array, Array]:
    """Each window's best route: its length, its edges, and the share of the beam that has each."""
    order = np.lexsort((-routes.score, routes.window))
    window, score, edges = (values[order] for values in routes)
    first = np.flatnonzero(np.diff(window, prepend=-1))
    weight = np.exp(score - score[first][window])
    keys = (np.arange(len(edges))[:, None] << 32) + edges
    wanted = (np.arange(len(edges))[:, None] << 32) + edges[first][window]
    agreeing = np.add.reduceat(np.isin(wanted, keys[edges >= 0]) * weight[:, None], first)
    share, is_edge = agreeing / np.add.reduceat(weight, first)[:, None], edges[first] >= 0
    return is_edge.sum(axis=1), edges[first][is_edge], share[is_edge]
