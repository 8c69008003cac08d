"""Everything that a fit knows: enough to take new trips without the old ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..compiled import Array
from ..ragged import owners_of
from .cells import Cells, Prior
from .observations import Observations
from .options import TIME

_SHORTEST_SHARE = 0.25


@dataclass(frozen=True)
class Model:
    """The numbers that are not by cell. Noise is a share of the usual total."""

    quantity: str
    scale: float  # the prior cost of a second at the posted speed
    usual_total: float
    noise_power: int  # a total's variance grows with this power of its prior cost
    noise: float
    strengths: dict[str, float]  # by level, as are the spreads
    spreads: dict[str, float]
    baseline: tuple[float, float]  # for each metre and for each trip

    def prior(self, cells: Cells) -> Prior:
        return Prior(cells, self.scale, self.usual_total, self.quantity == TIME)

    def weight(self, prior: Prior, seen: Observations) -> Array:
        size = np.maximum(seen.shares @ prior.cost / self.usual_total, _SHORTEST_SHARE)
        return np.asarray(size**-self.noise_power / self.usual_total**2)


class State(NamedTuple):
    """All by cell."""

    cost: Array
    uncertainty: Array
    trips: Array
    company: Array  # equal for cells that were in exactly the same observations; 0 for none
    evidence: Array  # the weight of the trips so far, less what has been forgotten
    latest: Array  # the last online step, of which `cost` is the running average


class Fitted(NamedTuple):
    model: Model
    state: State
    held_out: pd.DataFrame  # by trip number: observed, predicted, baseline
    outliers: int


def count_trips(seen: Observations) -> Array:
    keys = np.sort((seen.trip[owners_of(seen.shares.indptr)] << 32) + seen.shares.indices)
    cell = keys[np.diff(keys, prepend=-1) > 0] & 0xFFFFFFFF
    return np.bincount(cell, minlength=seen.shares.shape[1])


def company_of(seen: Observations, before: Array | int = 0) -> Array:
    """Sums of random numbers, one for each observation, tell sets of observations apart."""
    tickets = np.random.default_rng(0).integers(1, 1 << 62, len(seen.total))
    sums = np.zeros(seen.shares.shape[1], np.int64)
    np.add.at(sums, seen.shares.indices, tickets.repeat(np.diff(seen.shares.indptr)))
    return np.asarray(pd.factorize(np.append(0, sums + before))[0][1:])
