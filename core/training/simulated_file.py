"""Write simulated trips as the layers `points` and `true_routes` of a GeoPackage."""

from __future__ import annotations

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio

from ..geopackage import DATASET_OPTIONS
from ..metrics import TokenRoutes
from ..plane import WGS84
from ..ragged import owners_of
from ..reference import KnownRoutes
from ..streets.network import Network
from ..trips import Trips


def write_simulation(path: Path, network: Network, trips: Trips, routes: TokenRoutes) -> None:
    trip_id = trips.table["trip_id"]
    points = gpd.GeoDataFrame(
        {
            "trip_id": trip_id.array[owners_of(trips.start)],
            "time": pd.to_datetime(trips.seconds, unit="s", utc=True),
        },
        geometry=gpd.points_from_xy(trips.lon.round(6), trips.lat.round(6), crs=WGS84),
    )
    known = KnownRoutes(trip_id, routes, np.zeros(len(routes.tokens), np.int64))
    true_routes = known.table(network).drop(columns="part")
    for layer, frame in (("points", points), ("true_routes", true_routes)):
        pyogrio.write_dataframe(
            frame,
            path,
            layer=layer,
            driver="GPKG",
            use_arrow=True,
            layer_metadata={"DESCRIPTION": "Simulated trips, not real GPS."},
            dataset_options=DATASET_OPTIONS,
        )
