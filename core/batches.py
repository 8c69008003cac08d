"""Run trips through the matchers in batches, on threads, and tally what comes out."""

from __future__ import annotations

import os
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from .compiled import Array
from .corrections import Corrections
from .layers import BatchLayers, JobColumns
from .matchers import Matcher
from .matching.lattice import LatticeBuilder
from .matching.route import STATUSES, assemble
from .metrics import TokenRoutes, compare
from .reference import KnownRoutes
from .streets.network import Network
from .trips import VIA, Trips, batches_of

FIXES_IN_BATCH = 20_000
_LEAST_FIXES_IN_BATCH, _BATCHES_IN_SMALL_JOB = 2500, 32
SHARED = "shared"
_MOST_DEFAULT_THREADS = 8


@dataclass
class Batch:
    trips: slice
    tables: list[tuple[str, pa.Table]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by matcher, and SHARED
    statuses: dict[str, Counter[str]] = field(default_factory=dict)
    scores: dict[str, Array] = field(default_factory=dict)


class BatchMatcher:
    def __init__(
        self,
        network: Network,
        trips: Trips,
        matchers: Sequence[Matcher],
        reference: KnownRoutes | None,
        corrections: Corrections,
    ) -> None:
        self._network, self._trips, self._matchers = network, trips, matchers
        self._corrections = corrections
        self._columns = JobColumns(network, trips)
        self._truth = TokenRoutes(np.zeros(1, np.int64), np.zeros(0, np.int64))
        self.true_route = np.full(len(trips), -1)
        if reference is not None:
            self._truth, self.true_route = reference.routes, reference.find(trips.table["trip_id"])
        shared = LatticeBuilder(network)
        self._builders = [matcher.own_builder(network) or shared for matcher in matchers]

    def run(self, threads: int | None) -> Iterator[Batch]:
        """The batches in order, with only a few in memory at a time."""
        threads = threads or min(os.cpu_count() or 1, _MOST_DEFAULT_THREADS)
        # Large batches are quicker, but a small job must still keep every thread busy.
        # The size ignores the threads, so that the order of a result's rows does too.
        share = int(self._trips.start[-1]) // _BATCHES_IN_SMALL_JOB
        size = min(max(share, _LEAST_FIXES_IN_BATCH), FIXES_IN_BATCH)
        waiting: deque[Future[Batch]] = deque()
        pool = ThreadPoolExecutor(threads)
        try:
            for trips in batches_of(self._trips.start, size):
                waiting.append(pool.submit(self.match, trips))
                if len(waiting) > threads + 1:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def match(self, trips: slice) -> Batch:
        network, batch, began = self._network, Batch(trips), time.perf_counter()

        def charge(account: str) -> None:
            nonlocal began
            before, began = began, time.perf_counter()
            batch.seconds[account] = batch.seconds.get(account, 0.0) + began - before

        fixes, raw_xy = self._corrections.apply(
            self._trips.in_plane(network.plane, trips), self._trips.fixes_of(trips).start
        )
        is_shared = len(set(self._builders)) == 1
        shared = self._builders[0].build(fixes) if is_shared else None
        layers = BatchLayers(network, self._columns, self._trips, trips, fixes)
        charge(SHARED)

        tokens = {}
        for matcher, builder in zip(self._matchers, self._builders, strict=True):
            lattice = shared or builder.build(fixes)
            decoded = matcher.match(network, lattice)
            routes = assemble(network, fixes._replace(xy=raw_xy), lattice.anchors, decoded)
            batch.tables.extend(layers.of(matcher.name, routes).items())
            counts = np.bincount(routes.status[fixes.role != VIA], minlength=len(STATUSES))
            batch.statuses[matcher.name] = Counter(
                dict(zip(STATUSES, counts.tolist(), strict=True))
            )
            tokens[matcher.name] = routes.tokens(trips.stop - trips.start)
            charge(matcher.name)

        has_truth, truth = self.true_route[trips] >= 0, self._truth.take(self.true_route[trips])
        for name, found in tokens.items():
            scores = compare(found, truth, network.row_length_m)
            other = next((other for other in tokens if other != name), None)
            if other is not None and not has_truth.all():
                agreement = compare(found, tokens[other], network.row_length_m)
                scores[~has_truth] = agreement[~has_truth]
            batch.scores[name] = scores
            batch.tables.append(("metrics", layers.metrics(name, scores, has_truth, other)))
            charge(name)
        return batch
