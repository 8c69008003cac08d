"""A fit as tables, and its GeoPackage format."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio

from ..errors import InputError
from ..geopackage import StoredKind, geopackage_path
from ..outputs import replacing

FORMAT_VERSION = 1
METADATA_KEY = "STREETMATCH_COSTS"
_KIND = StoredKind("costs", FORMAT_VERSION, "costs", METADATA_KEY, "holds no StreetMatch costs")
_NEEDED = (
    *("segment_id", "forward", "band", "length_m", "bearing", "cost", "uncertainty", "trips"),
    *("together", "evidence", "latest_cost"),
)


@dataclass(frozen=True)
class Costs:
    """The cost of each directed street, the held-out trips, a summary, and what made them."""

    costs: gpd.GeoDataFrame
    held_out: pd.DataFrame
    summary: dict[str, Any]
    info: dict[str, Any]

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a GeoPackage. An existing file is replaced only if `overwrite` is true."""
        with replacing(geopackage_path(path), overwrite) as draft:
            self.write(draft)

    def write(self, path: Path) -> None:
        for layer in ("costs", "held_out"):
            how = _KIND.write_options(layer, self.info | {"summary": self.summary})
            table = getattr(self, layer)
            pyogrio.write_dataframe(table, path, promote_to_multi=layer == "costs", **how)


def read_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A fit's format version, options, model and summary."""
    return _KIND.read_info(path)


def read_costs(path: str | os.PathLike[str], *, geometry: bool = True) -> Costs:
    """Open a GeoPackage that `streetmatch costs` wrote."""
    with _KIND.opened(path) as (path, info):
        costs = pyogrio.read_dataframe(path, "costs", read_geometry=geometry, use_arrow=True)
        if not set(_NEEDED) <= set(costs) or not (costs["cost"] >= 0).all():
            raise InputError(
                f"The costs in {path} have been changed: some are missing or negative."
            )
        return Costs(costs, pyogrio.read_dataframe(path, "held_out"), info.pop("summary"), info)
