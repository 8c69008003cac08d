"""The tables that reviewing adds to a result. docs/user-guide.md describes them."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..errors import InputError
from ..ids import places_of
from .store import Store

VERSION = 1
ROUTE_COLUMNS = ["trip_id", "seq", "part", "segment_id", "forward"]
RESULT_LAYERS = ("routes", "segments", "points", "metrics")


def add_to(store: Store, streets_copy: str | None) -> None:
    """`streets_copy` names the file of streets, in the user's profile, that was matched on."""
    types = {**store.column_types("points"), **store.column_types("segments")}
    trip = {"trip_id": types["trip_id"]}
    store.create("review", {"version": "INTEGER", "streets_copy": "TEXT"})
    store.replace("review", pd.DataFrame({"version": [VERSION], "streets_copy": [streets_copy]}))
    store.create("corrections", {**trip, "kind": "TEXT", "source_id": types["source_id"]}, "POINT")
    for table in ("verified_routes", "reference_routes"):
        store.create(table, {name: types[name] for name in ROUTE_COLUMNS})
    sides = {"model_m": "REAL", "hmm_m": "REAL", "model_streets": "TEXT", "hmm_streets": "TEXT"}
    store.create("disagreements", {**trip, "length_m": "REAL", **sides}, "MULTILINESTRING")
    for table in (*RESULT_LAYERS, "verified_routes", "reference_routes", "disagreements"):
        store.index(table, "trip_id")
    store.index("points", "status")


def are_in(store: Store) -> bool:
    if not store.column_types("review"):
        return False
    if store.read("review")["version"].max() > VERSION:
        raise InputError("This result was reviewed in a later StreetMatch. Update the plugin.")
    return True


def add_reference(store: Store, routes: pd.DataFrame) -> None:
    """Keep the routes of the result's own trips, under the ids as the result spells them."""
    own = pd.Series(trip_ids(store), dtype=object)
    known = pd.Series(routes["trip_id"].unique())
    pairs = pd.DataFrame({"own": own, "place": places_of(own, known)})
    routes = routes.assign(place=pd.Index(known).get_indexer(routes["trip_id"])).merge(pairs)
    store.replace("reference_routes", routes.assign(trip_id=routes["own"]))


def trip_ids(store: Store) -> list[Any]:
    return [trip_id for (trip_id,) in store.run("SELECT DISTINCT trip_id FROM routes")]


def matchers(store: Store) -> list[str]:
    """The learned matcher first. Every trip has a route from each."""
    one_trip = "SELECT matcher FROM routes WHERE trip_id IS (SELECT trip_id FROM routes LIMIT 1)"
    return sorted((name for (name,) in store.run(one_trip)), key=lambda name: name == "hmm")
