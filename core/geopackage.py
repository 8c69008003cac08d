"""What StreetMatch's GeoPackages share: their name, and a versioned description on one layer."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyogrio

from . import files
from .errors import InputError, OutputError
from .gdal_layers import GDAL_ERRORS

# Older GDAL, as in QGIS 3.34, warns about GeoPackage 1.4.
DATASET_OPTIONS = {"VERSION": "1.3"}


def geopackage_path(path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix.lower() != ".gpkg":
        raise OutputError(f"A result is a GeoPackage, so its name must end in .gpkg: {path}")
    return Path(path)


@dataclass(frozen=True)
class StoredKind:
    noun: str
    version: int
    layer: str  # metadata on the file itself would make QGIS leave an .aux.xml beside it
    key: str
    if_foreign: str  # completes "PATH ..."

    def write_options(self, layer: str, about: dict[str, Any]) -> dict[str, Any]:
        """pyogrio's arguments for one layer. The user's options may be numpy's numbers."""
        metadata = {self.key: json.dumps(about, default=lambda number: number.tolist())}
        return {
            "layer": layer,
            "driver": "GPKG",
            "layer_metadata": metadata if layer == self.layer else None,
            "dataset_options": DATASET_OPTIONS,
        }

    def is_kind_of(self, path: str | os.PathLike[str]) -> bool:
        """Such a file that is damaged or too new is an error, not a file of another kind."""
        path = Path(path).expanduser()
        with suppress(*GDAL_ERRORS):
            if path.suffix.lower() == ".gpkg" and path.exists():
                return self.key in self._metadata(path) and bool(self.read_info(path))
        return False

    def read_info(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        with self.opened(path) as (_, info):
            return info

    @contextmanager
    def opened(self, path: str | os.PathLike[str]) -> Iterator[tuple[Path, dict[str, Any]]]:
        """The file and its description. A failure to read it becomes a message."""
        path = files.existing_path(path, self.noun)
        try:
            info = json.loads(self._metadata(path)[self.key])
            if info["format_version"] > self.version:
                raise InputError(f"{path} was written by a newer StreetMatch. Upgrade to open it.")
            yield path, info
        except (KeyError, ValueError, *GDAL_ERRORS) as error:
            raise InputError(f"{path} {self.if_foreign}, or is damaged.") from error

    def _metadata(self, path: Path) -> dict[str, str]:
        return pyogrio.read_info(path.absolute(), layer=self.layer)["layer_metadata"] or {}
