"""Train `seq2seq` or `bigru` from nothing, on one map."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ...models.bigru import BiGru
from ...models.device import mixed_precision, rounded_up
from ...models.seq2seq import Seq2Seq
from ...models.translator import Choices, Source, Steps, Translator, TranslatorConfig
from ..compiled import Array
from ..ragged import owners_of, spans, starts_of
from ..translation import guide
from ..translation.search import on_device
from ..translation.streets import Streets
from ..translation.vocabulary import Vocabulary, vocabulary_arrays
from .learner import Lesson
from .material import simulated, usual_intervals_s
from .simulate import Fleet
from .window_pool import Drawn, WindowPool


class Recipe(NamedTuple):
    shape: dict[str, int]
    learning_rate: float
    batch_size: int


def _transformer(width: int, code_width: int, layers: int, heads: int, wide: int) -> dict[str, int]:
    shape = {"width": width, "code_width": code_width, "layers": layers, "heads": heads}
    return {"window_points": 20, "window_streets": 100, "feed_forward": wide, **shape}


def _gru(width: int, code_width: int) -> dict[str, int]:
    return {"window_points": 8, "window_streets": 50, "width": width, "code_width": code_width}


RECIPES = {
    ("seq2seq", "tiny"): Recipe(_transformer(64, 8, 2, 2, 128), 4e-3, 32),
    ("seq2seq", "small"): Recipe(_transformer(96, 16, 2, 4, 192), 3e-3, 32),
    ("seq2seq", "medium"): Recipe(_transformer(256, 32, 4, 8, 1024), 7e-4, 64),
    ("seq2seq", "paper"): Recipe(_transformer(512, 512, 8, 16, 2048), 1e-4, 200),
    ("bigru", "tiny"): Recipe(_gru(64, 8), 4e-3, 96),
    ("bigru", "small"): Recipe(_gru(128, 16), 3e-3, 96),
    ("bigru", "medium"): Recipe(_gru(384, 32), 1e-3, 128),
    ("bigru", "paper"): Recipe(_gru(1024, 1024), 5e-4, 200),
}
_GPU_BATCHES = 4  # a guided size's batch on a GPU, in CPU batches
_SORTED_TOGETHER = 8
_CODE_DECAY = 0.1
_ENOUGH_FIXES = 100_000
_UNTIMED_INTERVAL_S = 30.0
_SHORTEST_WAVE_M, _LONGEST_WAVE_M = 150.0, 5000.0


class Batch(NamedTuple):
    source: Source
    steps: Steps
    is_step: torch.Tensor  # (R,) the places among (B * T) that are not padding, then spares
    choices: Choices
    chosen: torch.Tensor  # (R,) among the choices
    fixes: int


class TranslatorLearner:
    def __init__(self, lesson: Lesson) -> None:
        options, trips, self._device = lesson.options, lesson.trips, lesson.device
        recipe, rng = (
            RECIPES[options.architecture, options.size],
            np.random.default_rng(options.seed),
        )
        self.anneals = is_guided = options.size != "paper"
        self.batch_size = recipe.batch_size
        if is_guided and lesson.device == "cuda":
            self.batch_size *= _GPU_BATCHES

        self._streets = Streets(trips.network)
        intervals_s = usual_intervals_s(trips.fixes.trip_start, trips.fixes.seconds)
        interval_s = float(np.median(np.nan_to_num(intervals_s, nan=_UNTIMED_INTERVAL_S)))
        self._pools = [WindowPool(self._streets, trips.fixes, trips.truth, interval_s)]
        if is_guided and lesson.labels != "simulated" and len(self._pools[0].xy) < _ENOUGH_FIXES:
            fleet, count = Fleet(min(max(interval_s, 1), 900)), options.simulated_trips
            extra = simulated(trips.network, count, fleet, rng, lesson.stage)
            fixes = extra.trips.in_plane(trips.network.plane)
            self._pools.append(WindowPool(self._streets, fixes, extra.truth, interval_s))
            lesson.note(f"There are few trips, so {count:,} simulated ones were added to them.")

        self._arrays = vocabulary_arrays(self._streets, np.concatenate([p.xy for p in self._pools]))
        self._arrays["interval_s"] = np.array([interval_s])
        self._arrays["street_m"] = np.array([self._pools[0].street_m])
        self._vocabulary = Vocabulary(self._arrays, self._streets)
        config = TranslatorConfig(
            cells=len(self._arrays["cells"]),
            streets=len(self._arrays["streets"]),
            cell_features=guide.CELL_FEATURES * is_guided,
            street_features=guide.STREET_FEATURES * is_guided,
            **recipe.shape,
        )
        self.network = (Seq2Seq if options.architecture == "seq2seq" else BiGru)(config)
        _start_from_coordinates(self.network, self._vocabulary, rng)
        self.network.to(lesson.device)
        self.optimiser = _optimiser(self.network, recipe.learning_rate)
        self._short_floats = mixed_precision(lesson.device)
        # Also with bfloat16, since cuDNN may run a GRU in float16 all the same.
        self._scaler = torch.amp.GradScaler("cuda", enabled=lesson.device == "cuda")

    def arrays(self) -> dict[str, Array]:
        return self._arrays

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Windows with routes of about one length share a batch, so little of it is padding."""
        config = self.network.config
        limits = (config.window_points, config.window_streets, config.is_guided)
        while True:
            groups = []
            for pool in self._pools:
                drawn = pool.draw(_SORTED_TOGETHER * size, *limits, rng)
                for rows in np.argsort(drawn.length, kind="stable").reshape(-1, size):
                    groups.append((pool, Drawn(*(values[rows] for values in drawn))))
            for group in rng.permutation(len(groups)):
                yield self._batch(*groups[group])

    def backward(self, batch: Batch) -> tuple[torch.Tensor, int]:
        network = self.network
        with torch.autocast(self._device, self._short_floats, self._short_floats is not None):
            hidden = network.decode(batch.steps, network.encode(batch.source), None)[0]
            hidden = hidden.flatten(0, 1).index_select(0, batch.is_step)
            if network.config.is_guided:
                loss = -network.log_chances(hidden, batch.choices)[batch.chosen].mean()
            else:
                wanted = batch.choices.streets[batch.chosen]
                loss = functional.cross_entropy(network.output(hidden)[: len(wanted)], wanted)
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self.optimiser)
        self._scaler.update()
        return loss.detach(), batch.fixes

    def _batch(self, pool: WindowPool, drawn: Drawn) -> Batch:
        windows, size = guide.windows_at(self._streets, drawn.xy, drawn.points), len(drawn.points)
        first_edge = pool.edges[drawn.first]
        is_far = (windows.first_edges != first_edge[:, None]).all(axis=1)
        windows.first_edges[is_far, -1] = first_edge[is_far]

        start = starts_of(drawn.length + 1)
        window, edge = owners_of(start), pool.edges[spans(drawn.first - 1, drawn.length + 1)]
        edge[start[:-1]] = guide.BEGIN
        before, wanted = np.roll(edge, 1), np.roll(edge, -1)
        before[start[:-1]] = wanted[start[1:] - 1] = guide.END
        costs = guide.new_costs(size, drawn.xy.shape[1])
        told = guide.guide(self._streets.geometry, windows, window, before, edge, costs, window)

        longest = min(
            rounded_up(drawn.length.max() + 1, 8, 8), self.network.config.window_streets + 1
        )
        is_step = np.arange(longest) <= drawn.length[:, None]
        # Spare choices belong to a spare step, of which no loss is taken.
        places, spare = _filled(np.flatnonzero(is_step)), len(edge)

        def padded(values: Array) -> Array:
            table = np.zeros((*is_step.shape, *values.shape[1:]), values.dtype)
            table[is_step] = values
            return table

        def sent(*arrays: Array) -> list[Any]:
            return on_device(arrays, self._device)

        token = self._vocabulary.token_of_edge
        offered = token[told.edge]
        return Batch(
            Source(*sent(*guide.source_arrays(windows, self._vocabulary))),
            Steps(*sent(*map(padded, (token[edge], told.features, told.cursor + 1)))),
            sent(places)[0],
            Choices(
                *sent(_filled(told.step, spare), *map(_filled, (offered, told.choice_features)))
            ),
            sent(np.flatnonzero(told.edge == wanted[told.step]))[0],
            int(drawn.points.sum()),
        )


def _filled(values: Array, filler: int = 0) -> Array:
    rows = np.full((rounded_up(len(values) + 1, 8, 8), *values.shape[1:]), filler, values.dtype)
    rows[: len(values)] = values
    return rows


def _start_from_coordinates(
    network: Translator, vocabulary: Vocabulary, rng: np.random.Generator
) -> None:
    """Cells and streets at one place start with one embedding: waves over the map."""
    width = network.config.code_width
    length_m = np.exp(rng.uniform(np.log(_SHORTEST_WAVE_M), np.log(_LONGEST_WAVE_M), width))
    waves, phase = rng.normal(size=(2, width)) * 4 / length_m, rng.uniform(0, 2 * np.pi, width)
    height = 0.3 if network.config.is_guided else np.sqrt(2)
    tables = [
        (network.cell_codes.weight, vocabulary.cell_xy, height),
        (network.street_codes.weight, vocabulary.street_xy[:, 2], height),
    ]
    if not network.config.is_guided:
        tables.append((network.output.weight, vocabulary.street_xy[:, 0], 4 / width))
    for table, xy, size in tables:
        table.data[: len(xy)] = torch.from_numpy(size * np.cos(xy @ waves + phase))


def _optimiser(network: Translator, rate: float) -> torch.optim.Optimizer:
    if not network.config.is_guided:
        return torch.optim.Adam(network.parameters(), rate, fused=True)
    codes = [network.cell_codes.weight, network.street_codes.weight]
    others = [value for name, value in network.named_parameters() if "_codes" not in name]
    groups = [{"params": others}, {"params": codes, "weight_decay": _CODE_DECAY}]
    return torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=0.01, fused=True)
