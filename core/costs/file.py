"""A fit as tables, and its GeoPackage format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio

from .. import files
from ..errors import InputError
from ..result import geopackage_path

FORMAT_VERSION = 1
METADATA_KEY = "STREETMATCH_COSTS"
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
        with files.replacing(geopackage_path(path), overwrite) as draft:
            self.write(draft)

    def write(self, path: Path) -> None:
        about = {METADATA_KEY: json.dumps(self.info | {"summary": self.summary})}
        for layer in ("costs", "held_out"):
            pyogrio.write_dataframe(
                getattr(self, layer),
                path,
                layer=layer,
                driver="GPKG",
                promote_to_multi=layer == "costs",
                layer_metadata=about if layer == "costs" else None,
                dataset_options={"VERSION": "1.3"},
            )


def read_info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A fit's format version, options, model and summary."""
    path = files.existing_path(path, "costs")
    with _reading(path):
        metadata = pyogrio.read_info(path, layer="costs")["layer_metadata"] or {}
        info: dict[str, Any] = json.loads(metadata[METADATA_KEY])
        if info["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer StreetMatch. Upgrade to open it.")
    return info


def read_costs(path: str | os.PathLike[str], *, geometry: bool = True) -> Costs:
    """Open a GeoPackage that `streetmatch costs` wrote."""
    info, path = read_info(path), files.existing_path(path, "costs")
    with _reading(path):
        costs = pyogrio.read_dataframe(path, "costs", read_geometry=geometry, use_arrow=True)
        if not set(_NEEDED) <= set(costs) or not (costs["cost"] >= 0).all():
            raise InputError(
                f"The costs in {path} have been changed: some are missing or negative."
            )
        return Costs(costs, pyogrio.read_dataframe(path, "held_out"), info.pop("summary"), info)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, *files.GDAL_ERRORS) as error:
        raise InputError(f"{path} holds no StreetMatch costs, or is damaged.") from error
