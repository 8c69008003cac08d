"""The labelled trips that the bundled model and the HMM's defaults are fitted on.

A data folder holds one folder for each place, with a `streets.gpkg`. Trips are simulated on
every place. Real traces are read only for the places that are named, and only from their
`history_points` and `history_routes` files.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ..compiled import Array
from ..errors import InputError
from ..metrics import TokenRoutes
from ..ragged import owners_of, spans, starts_by_owner, starts_of
from ..reference import read_reference
from ..settings import Settings
from ..streets.cache import prepare
from ..streets.network import SPEED_PREFERENCE, Network
from ..streets.path_costs import with_path_costs
from ..trips import Fixes, read_trips
from .simulate import simulate

_MISSING_STREETS = 0.006
_WRONG_SPEEDS = (0.35, 0.5, 0.7, 1.6)
_HELD_OUT_EVERY = 8
_THINNED_TO_S = (1, 10, 15, 30, 30, 45, 60, 60, 60, 90, 120)


class Labelled(NamedTuple):
    name: str
    network: Network
    fixes: Fixes
    truth: TokenRoutes

    def take(self, trips: Array) -> Labelled:
        counts = np.diff(self.fixes.trip_start)[trips]
        rows = spans(self.fixes.trip_start[trips], counts)
        fixes = Fixes(starts_of(counts), *(column[rows] for column in self.fixes[1:]))
        return self._replace(fixes=fixes, truth=self.truth.take(trips))


@dataclass(frozen=True)
class Corpus:
    folder: Path
    real_places: Sequence[str]

    def simulated(self, trips_in_place: int, seed: int) -> Iterator[Labelled]:
        """Nearly half are matched on a map that lacks streets and speeds, or has wrong speeds."""
        places = sorted(self.folder.glob("*/streets.gpkg"))
        if not places:
            raise InputError(f"No folder in {self.folder} holds a streets.gpkg.")
        for number, path in enumerate(places):
            streets, rng = gpd.read_file(path), np.random.default_rng([seed, number])
            network = prepare(streets, Settings())
            bare = _without_speeds(streets)
            poorer = prepare(bare[rng.random(len(bare)) > _MISSING_STREETS], Settings())
            wrong = [(_with_wrong_speeds(network, ratio), 0.04) for ratio in _WRONG_SPEEDS]
            for known, share in ((network, 0.54), (poorer, 0.3), *wrong):
                count = math.ceil(share * trips_in_place)
                trips, truth = simulate(network, count, int(rng.integers(1 << 60)))
                fixes = trips.in_plane(known.plane)
                yield Labelled("simulated", known, fixes, _on_map(truth, network, known))

    def real(self, copies: int, seed: int, held_out: bool) -> Iterator[Labelled]:
        """Dense traces, each thinned in several ways. Every eighth trip is held out.

        A third of the copies are matched on a map that has no speeds.
        """
        rng = np.random.default_rng(seed)
        for place in self.real_places:
            streets = gpd.read_file(self.folder / place / "streets.gpkg")
            network, bare = (prepare(s, Settings()) for s in (streets, _without_speeds(streets)))
            trips = read_trips(self._history(place, "points"), Settings())
            known = read_reference(self._history(place, "routes"), network)
            chosen = np.flatnonzero((np.arange(len(trips)) % _HELD_OUT_EVERY == 0) == held_out)
            truth = known.routes.take(known.find(trips.table["trip_id"]))
            for on, count in ((network, copies - copies // 3), (bare, copies // 3)):
                if len(copied := np.tile(chosen, count)):
                    fixes = _thinned(trips.in_plane(on.plane), copied, rng)
                    yield Labelled(place, on, fixes, _on_map(truth.take(copied), network, on))

    def _history(self, place: str, kind: str) -> Path:
        for path in (self.folder / place).glob(f"history_{kind}.csv*"):
            return path
        raise InputError(f"{self.folder / place} has no history_{kind}.csv.")


def _without_speeds(streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return streets.drop(columns=["speed_kmh", "highway"], errors="ignore")


def _with_wrong_speeds(network: Network, ratio: float) -> Network:
    graph = with_path_costs(network.graph, ratio**-SPEED_PREFERENCE, 0.0)
    return replace(network, graph=graph._replace(speed_ms=graph.speed_ms * np.float32(ratio)))


def _on_map(truth: TokenRoutes, driven_on: Network, known: Network) -> TokenRoutes:
    rows = pd.Index(known.rows["segment_id"]).get_indexer(driven_on.rows["segment_id"])
    row = rows[truth.tokens // 2]
    start = starts_by_owner(owners_of(truth.start)[row >= 0], len(truth.start) - 1)
    return TokenRoutes(start, (2 * row + truth.tokens % 2)[row >= 0])


def _thinned(fixes: Fixes, trips: Array, rng: np.random.Generator) -> Fixes:
    """Keep both ends and one fix in each interval, and add a little noise to some trips."""
    kept, noise = [], []
    for trip in trips:
        rows = np.arange(*fixes.trip_start[trip : trip + 2])
        interval_s = rng.choice(_THINNED_TO_S)
        slot = (fixes.seconds[rows] + rng.uniform(0, interval_s)) // interval_s
        kept.append(np.union1d(rows[1:][np.diff(slot) > 0], rows[[0, -1]]))
        noise.append(rng.normal(size=(len(kept[-1]), 2)) * rng.choice([0, 0, 1.5, 4]))
    rows = np.concatenate(kept)
    start = starts_of(np.array([len(trip_rows) for trip_rows in kept]))
    xy = fixes.xy[rows] + np.concatenate(noise)
    return Fixes(start, xy, fixes.scale[rows], fixes.seconds[rows], fixes.role[rows])
