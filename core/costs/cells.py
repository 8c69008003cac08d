"""The unknowns of a fit, and the prior that ties them together.

A *cell* has one cost: a directed street row, or both its directions if they are tied, in one
time band. The last cell is the fixed part of a trip's total. A cell's cost is its prior plus
one *effect* from each level, so trips on one block inform the rest of its street.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from ..compiled import Array
from .directed import Directed
from .observations import Observations, share_matrix
from .options import CostOptions

# Each level's name is that of the strength which shrinks its effects.
LEVELS = ("overall", "class", "area", "street", "own")
_BLOCK_S = 10.0
_FASTEST_MS = 45.0
_LEAST_SHARE_OF_USUAL = 0.25


class Cells:
    def __init__(self, directed: Directed, options: CostOptions) -> None:
        self.directed, self.options = directed, options
        tokens, bands = len(directed.is_open), max(len(options.bands), 1)
        key = directed.both_ways if options.tie_directions else np.arange(tokens)
        _, token, place = np.unique(key, return_index=True, return_inverse=True)
        self.of_token = place + len(token) * np.arange(bands)[:, None]  # by band and token
        self.token, self.band = np.tile(token, bands), np.arange(bands).repeat(len(token))
        self.count = len(self.token) + 1
        self.free_s = np.append(directed.free_s[self.token], 0.0)

    def gather(self, seen: Observations, time_zone: str) -> Observations:
        """The same observations, with a column for each cell in the place of each token."""
        shares, rows = seen.shares, len(seen.total)
        counts = np.diff(shares.indptr)
        band = np.zeros(rows, np.int8)
        if self.options.bands:
            clock = pd.to_datetime(seen.start_s, unit="s", utc=True).tz_convert(time_zone)
            hour = clock.hour + clock.minute / 60
            band = (np.searchsorted(self.options.bands, hour, "right") - 1).astype(np.int8)
        cell = self.of_token.astype(np.int32)[band.repeat(counts), shares.indices]
        row = np.arange(rows, dtype=np.int32).repeat(counts)
        shares = share_matrix(row, cell, shares.data, rows, self.count)
        if self.options.intercept:
            last = np.full(rows, self.count - 1)
            shares = shares + share_matrix(np.arange(rows), last, np.ones(rows), rows, self.count)
        return seen._replace(shares=shares)


class Prior:
    """Costs are `cost + effects @ u`. An effect of 0.1 is about a tenth of the prior cost."""

    def __init__(self, cells: Cells, scale: float, usual_total: float, is_time: bool) -> None:
        directed, token, band = cells.directed, cells.token, cells.band
        self.cost = scale * cells.free_s
        self.floor = np.append(directed.length_m[token] / _FASTEST_MS * is_time, 0.0)
        cost = self.cost[:-1]
        # Delays come at lights and corners, so a short street's time varies more for its length.
        spread = np.sqrt(cost * scale * _BLOCK_S) if is_time else cost
        levels = [
            ("overall", band, cost),
            ("class", directed.road_class[token], cost),
            ("area", directed.area[token], cost),
            ("street", directed.street[token], cost),
        ]
        if not cells.options.tie_directions:
            levels.append(("own", directed.both_ways[token], spread))
        if cells.options.bands:
            levels.append(("area", directed.area[token] * (band.max() + 1) + band, cost))
            levels.append(("own", token, spread))
            spread = spread / 2
        levels.append(("own", np.arange(len(token)), spread))
        blocks = [
            sparse.csr_array((size, group.astype(np.int32), np.arange(len(token) + 1, dtype="i4")))
            for _, group, size in levels
        ]
        fixed_part = sparse.csr_array([[usual_total]])
        self.effects = sparse.block_diag([sparse.hstack(blocks), fixed_part], "csr")
        self.level = np.repeat(
            [LEVELS.index(name) for name, _, _ in levels] + [LEVELS.index("overall")],
            [block.shape[1] for block in blocks] + [1],
        )

    def by_effect(self, by_level: Mapping[str, float]) -> Array:
        return np.asarray(np.array([by_level[name] for name in LEVELS])[self.level])

    def guarded(self, cost: Array, is_driven: Array) -> Array:
        """Effects can add up to nothing on a street that no trip vouches for, and draw routes."""
        is_street = is_driven & (self.cost > 0)
        usual = self.cost * cost[is_street].sum() / self.cost[is_street].sum()
        least = np.where(is_driven, 0.0, _LEAST_SHARE_OF_USUAL * usual)
        return np.asarray(np.maximum(cost, np.maximum(least, self.floor)))
