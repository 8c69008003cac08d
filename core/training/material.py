"""The labelled trips of a training run: made once, split by trip, and kept with the run."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import files
from ..batches import FIXES_IN_BATCH
from ..compiled import Array
from ..errors import InputError
from ..matchers import Hmm
from ..matching.lattice import LatticeBuilder
from ..matching.route import assemble
from ..metrics import TokenRoutes
from ..overlap import require_overlap
from ..ragged import owners_of, spans, starts_by_owner, starts_of
from ..reference import read_reference
from ..settings import Settings
from ..streets.network import Network
from ..trips import INVALID, Trips, batches_of, read_trips
from .options import TrainingOptions
from .simulate import Fleet, simulate

ROLES = ("training", "validation", "held_out")
TRAINING, VALIDATION, HELD_OUT = range(3)
_MOST_FIXES = {VALIDATION: 15_000, HELD_OUT: 25_000}
_MOST_SHARE = 0.1
_DENSE_S = 20.0
_THINNED_TO_S = (15, 30, 30, 60, 60, 90)
_MOST_PHASES = 4
_ENOUGH_FIXES, _MOST_ROUNDS = 200_000, 3
_SIMULATED_AT_ONCE = 500


@dataclass(frozen=True)
class Material:
    start: Array  # by trip, into the next three
    lon: Array
    lat: Array
    seconds: Array
    route_start: Array  # by trip, into the tokens
    tokens: Array
    origin: Array  # by trip: thinnings of one trace share a number, and so a role
    role: Array

    @property
    def truth(self) -> TokenRoutes:
        return TokenRoutes(self.route_start, self.tokens)

    @property
    def trips(self) -> Trips:
        table, fixes = pd.DataFrame({"trip_id": np.arange(len(self.role))}), len(self.lon)
        by_fix = (self.lon, self.lat, self.seconds, np.zeros(fixes, np.int8))
        return Trips(table, self.start, *by_fix, pd.Series(np.arange(fixes)))

    def take(self, trips: Array) -> Material:
        counts = np.diff(self.start)[trips]
        rows = spans(self.start[trips], counts)
        by_fix = (self.lon[rows], self.lat[rows], self.seconds[rows])
        by_trip = (self.origin[trips], self.role[trips])
        return Material(starts_of(counts), *by_fix, *self.truth.take(trips), *by_trip)

    def keeping(self, is_kept: Array) -> Material:
        """The same trips, with only these of their fixes."""
        start = starts_by_owner(owners_of(self.start)[is_kept], len(self.role))
        lon, lat, seconds = (values[is_kept] for values in (self.lon, self.lat, self.seconds))
        return replace(self, start=start, lon=lon, lat=lat, seconds=seconds)

    def of(self, role: int) -> Material:
        return self.take(np.flatnonzero(self.role == role))

    def counts(self) -> dict[str, int]:
        return {name: len(set(self.origin[self.role == role])) for role, name in enumerate(ROLES)}


def usual_intervals_s(start: Array, seconds: Array) -> Array:
    """Each trip's median time between fixes; NaN without times."""
    trip, steps = owners_of(start), np.diff(seconds)
    within = (np.diff(trip) == 0) & (steps > 0)
    medians = pd.Series(steps[within]).groupby(trip[1:][within]).median()
    return np.asarray(medians.reindex(range(len(start) - 1)), float)


def streets_digest(network: Network) -> str:
    """Tokens number the rows of one street layer, so a run cannot go on with another."""
    arrays = (network.stretches.row, network.stretches.forward, network.row_length_m.round(1))
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def gather(
    network: Network,
    points: files.Source | None,
    reference: files.Source | None,
    labels: str,
    options: TrainingOptions,
    settings: Settings,
    stage: Callable[[str], None],
    note: Callable[[str], None],
) -> Material:
    rng = np.random.default_rng(options.seed)
    if labels == "simulated" or points is None:
        fleet = Fleet(options.interval_s, options.noise_m)
        return _split(simulated(network, options.simulated_trips, fleet, rng, stage), rng)

    stage("Reading the points")
    trips = read_trips(points, settings)
    require_overlap(network, trips)
    for text in trips.notes:
        note(text)
    if labels == "reference" and reference is not None:
        stage("Reading the routes")
        known = read_reference(reference, network)
        truth = known.routes.take(known.find(trips.table["trip_id"]))
    else:
        truth = _matched(network, trips, stage)
    material = _whole(trips, truth).keeping(trips.role != INVALID)
    is_usable = (np.diff(material.start) > 1) & (np.diff(truth.start) > 0)
    if not is_usable.all():
        note(f"{(~is_usable).sum():,} of {len(trips):,} trips have no route, and are not used.")
    material = material.take(np.flatnonzero(is_usable))
    thinned = _thinned(material, options.interval_s, labels == "reference", rng)
    if labels == "hmm" and len(thinned.lon) == len(material.lon):
        note(
            "The traces are too sparse to thin, so a model can only learn to copy the HMM. "
            "Reference routes or denser traces would teach it more."
        )
    return _split(thinned, rng)


def simulated(
    network: Network,
    count: int,
    fleet: Fleet,
    rng: np.random.Generator,
    stage: Callable[[str], None],
) -> Material:
    parts = []
    for done in range(0, count, _SIMULATED_AT_ONCE):
        stage(f"Simulating trips: {done:,} of {count:,}")
        size = min(count - done, _SIMULATED_AT_ONCE)
        parts.append(_whole(*simulate(network, size, int(rng.integers(1 << 60)), fleet)))

    def joined(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        if name.endswith("start"):
            return starts_of(np.concatenate([np.diff(start) for start in arrays]))
        return np.concatenate(arrays)

    return replace(
        Material(**{name: joined(name) for name in vars(parts[0])}), origin=np.arange(count)
    )


def _whole(trips: Trips, truth: TokenRoutes) -> Material:
    by_trip = (np.arange(len(trips)), np.full(len(trips), TRAINING))
    return Material(trips.start, trips.lon, trips.lat, trips.seconds, *truth, *by_trip)


def _matched(network: Network, trips: Trips, stage: Callable[[str], None]) -> TokenRoutes:
    builder, parts = LatticeBuilder(network), []
    for batch in batches_of(trips.start, 2 * FIXES_IN_BATCH):
        stage(f"Labelling with the HMM: {batch.start:,} of {len(trips):,} trips")
        fixes = trips.in_plane(network.plane, batch)
        lattice = builder.build(fixes)
        routes = assemble(network, fixes, lattice.anchors, Hmm().match(network, lattice))
        parts.append(routes.tokens(batch.stop - batch.start))
    start = starts_of(np.concatenate([np.diff(part.start) for part in parts]))
    return TokenRoutes(start, np.concatenate([part.tokens for part in parts]))


def _thinned(
    material: Material, interval_s: float | None, keeps_dense: bool, rng: np.random.Generator
) -> Material:
    """Copies of each dense trace, with its two ends and one fix in each interval."""
    copies = []
    # A short history goes further when it is thinned at more phases.
    rounds = int(np.clip(_ENOUGH_FIXES // max(len(material.lon), 1), 1, _MOST_ROUNDS))
    for trip, own_s in enumerate(usual_intervals_s(material.start, material.seconds)):
        intervals: list[float] = []
        if interval_s is None and own_s < _DENSE_S:
            intervals = [s for s in _THINNED_TO_S if s > 1.5 * own_s] * rounds + [0.0] * keeps_dense
        elif interval_s is not None and interval_s > 1.5 * own_s:
            intervals = [interval_s] * min(round(interval_s / own_s), _MOST_PHASES)
        copies += [(trip, interval) for interval in intervals or [0.0]]
    trips, every_s = np.array(copies).reshape(-1, 2).T
    copied = material.take(trips.astype(np.int64))
    owner, phase = owners_of(copied.start), rng.random(len(trips))
    slot = np.floor(copied.seconds / np.maximum(every_s, 1e-3)[owner] + phase[owner])
    is_kept = (every_s[owner] == 0) | (np.diff(slot, prepend=0) > 0)
    is_kept[copied.start[:-1]] = is_kept[copied.start[1:] - 1] = True
    return copied.keeping(is_kept)


def _split(material: Material, rng: np.random.Generator) -> Material:
    traces, trace = np.unique(material.origin, return_inverse=True)
    if len(traces) < len(ROLES):
        raise InputError(
            f"Training needs at least 3 trips with routes, and there are {len(traces)}: some are "
            "kept back to test the model. Check the trip ids, or train on simulated trips."
        )
    fixes, left = np.bincount(trace, np.diff(material.start)), rng.permutation(len(traces))
    role = np.full(len(traces), TRAINING)
    for kept_for, most_fixes in _MOST_FIXES.items():
        fitting = int(np.searchsorted(np.cumsum(fixes[left]), most_fixes))
        count = max(min(fitting, int(_MOST_SHARE * len(traces))), 1)
        role[left[:count]], left = kept_for, left[count:]
    return replace(material, role=role[trace])
