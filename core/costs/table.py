"""Between a fit's cells and the rows of its `costs` layer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..compiled import Array
from ..errors import InputError
from ..ids import join_keys, places_of
from ..streets.network import Network
from .cells import Cells
from .directed import describe
from .file import Costs
from .options import MEASURED, NEVER_DRIVEN, TOGETHER, CostOptions
from .state import Model, State
from .uncertainty import prior_variance

_STATE_FIELDS = ("cost", "uncertainty", "trips", "together", "evidence", "latest_cost")


class Placed(NamedTuple):
    """A saved fit on a network."""

    cells: Cells
    model: Model
    state: State
    lost: int  # driven rows of the fit that the network lacks


def to_table(network: Network, cells: Cells, state: State, was_driven: Array) -> pd.DataFrame:
    """A row for each band, and each direction that is lawful or was driven. Its index is the token.

    `was_driven` is by token.
    """
    directed, bands = cells.directed, len(cells.of_token)
    listed = np.flatnonzero(directed.is_open | was_driven)
    token, band = listed.repeat(bands), np.tile(np.arange(bands), len(listed))
    cell, rows = cells.of_token[band, token], network.rows.iloc[token // 2]
    company, trips, length_m = state.company[cell], state.trips[cell], directed.length_m[token]
    is_together = (trips > 0) & (np.bincount(state.company[:-1])[company] > 1)
    columns = {
        "segment_id": rows["segment_id"].array,
        "forward": (token % 2).astype(np.int32),
        "band": pd.array(cells.options.band_names or [pd.NA], "string")[band],
        "name": rows["name"].array,
        "cost": state.cost[cell],
        "uncertainty": state.uncertainty[cell],
        "trips": trips,
        "status": np.where(trips == 0, NEVER_DRIVEN, np.where(is_together, TOGETHER, MEASURED)),
        "together": pd.arrays.IntegerArray(company, ~is_together),
        "cost_per_km": 1000 * state.cost[cell] / np.maximum(length_m, 0.1),
        "length_m": length_m,
        "bearing": directed.bearing[token].round(1),
        "evidence": state.evidence[cell],
        "latest_cost": state.latest[cell],
    }
    return pd.DataFrame(columns, index=token)


def place(costs: Costs, network: Network) -> Placed:
    """Streets that the fit lacks get its prior. Its rows are found by id, length and bearing."""
    options, model = CostOptions(**costs.info["options"]), Model(**costs.info["model"])
    cells, table = Cells(describe(network), options), costs.costs
    token = _tokens(table, network, cells)
    band = pd.Index(options.band_names).get_indexer(table["band"]).clip(0)
    found = table[token >= 0]
    cell = cells.of_token[band, token][token >= 0]

    prior = model.prior(cells)
    cost = prior.cost * found["cost"].sum() / prior.cost[cell].sum()
    counts, company = np.zeros((2, cells.count), np.int64)
    vague = np.sqrt(prior_variance(prior, model))
    state = State(cost, vague, counts, company, np.zeros(cells.count), cost.copy())
    alone = np.where(found["trips"] > 0, -1 - cell, 0)
    found = found.assign(
        together=found["together"].astype(float).fillna(pd.Series(alone, found.index))
    )
    for values, name in zip(state, _STATE_FIELDS, strict=True):
        values[cell], values[-1] = found[name], costs.info["fixed_part"][name]
    return Placed(cells, model, state, int(((token < 0) & (table["trips"] > 0)).sum()))


def fixed_part(state: State) -> dict[str, float]:
    return {name: float(values[-1]) for values, name in zip(state, _STATE_FIELDS, strict=True)}


def _tokens(table: pd.DataFrame, network: Network, cells: Cells) -> Array:
    """-1 for a row that the network lacks."""
    ids, directed = network.rows["segment_id"], cells.directed
    if (repeated := join_keys(ids).duplicated()).any():
        raise InputError(
            f"Several streets have the id {ids[repeated].iloc[0]}, so saved costs are ambiguous. "
            "Choose a unique field with --segment-id-field."
        )
    row = places_of(table["segment_id"], ids)
    token = 2 * row + table["forward"].to_numpy(np.int64)
    # The same street may be drawn the other way in this layer.
    ahead, back = (
        np.cos(np.radians(directed.bearing[way] - table["bearing"].to_numpy()))
        for way in (token, token ^ 1)
    )
    token ^= back > ahead + 1
    is_same = (row >= 0) & np.isclose(directed.length_m[token], table["length_m"], 0.05, 1.0)
    if is_same.sum() <= min(len(table), directed.is_open.sum() * len(cells.of_token)) / 2:
        raise InputError(
            f"The costs were fitted on other streets: only {is_same.sum():,} of their "
            f"{len(table):,} rows have a street of the same id and length here."
        )
    return np.where(is_same, token, -1)
