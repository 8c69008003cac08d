"""Prepare a street layer once, and keep the network on disk under a hash of its content."""

from __future__ import annotations

import functools
import glob
import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs
import pyproj
import safetensors
import safetensors.numpy
import shapely

from .. import files
from ..errors import OutputError
from ..outputs import replacing
from ..plane import Plane
from ..settings import Settings
from ..street_fields import used_street_fields
from ..text_tables import TextFormat
from .network import Graph, Network, Shapes, Stretches

_NETWORKS_ON_DISK = 12
_NETWORKS_IN_MEMORY = 2
_ARRAY_GROUPS: dict[str, Any] = {"shapes": Shapes, "graph": Graph, "stretches": Stretches}
_recent: dict[str, Network] = {}


def prepare(source: files.Source, settings: Settings) -> Network:
    """The network of a street layer."""
    if isinstance(source, pd.DataFrame):
        content = _frame_content(read_streets(source, settings))
    else:
        content = _file_content(files.existing_path(source, "streets"))
    key = _key(content, settings)
    network = _recent.pop(key, None)
    if network is None:
        path = _folder() / f"{key}.safetensors"
        network = _load(path)
        if network is None:
            # Imported late: a cache hit should not wait for scipy.
            from .build import build_network
            from .rows import drivable_rows

            network = build_network(drivable_rows(read_streets(source, settings), settings))
            _store(network, path)
    _recent[key] = network
    for old in list(_recent)[:-_NETWORKS_IN_MEMORY]:
        del _recent[old]
    return network


def read_streets(source: files.Source, settings: Settings) -> pd.DataFrame:
    pick = functools.partial(used_street_fields, settings=settings)
    return files.read(
        source, "streets", pick, settings.streets_layer, TextFormat(settings.encoding)
    )


def _folder() -> Path:
    root = os.environ.get("STREETMATCH_CACHE") or platformdirs.user_cache_dir("streetmatch", False)
    return Path(root) / "networks"


def _key(content: Iterator[bytes], settings: Settings) -> str:
    choices = (
        *(settings.streets_layer, settings.streets_crs, settings.segment_id_field),
        *(settings.oneway_field, sorted(settings.oneway_codes.items()), settings.encoding),
    )
    digest = hashlib.sha256(repr(choices).encode() + _code_digest())
    for chunk in content:
        digest.update(chunk)
    return digest.hexdigest()[:32]


@functools.cache
def _code_digest() -> bytes:
    """A release that reads streets differently must not use an older release's networks."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.parent.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _frame_content(frame: pd.DataFrame) -> Iterator[bytes]:
    geometry = files.geometry_of(frame)
    table = frame if geometry is None else frame.drop(columns=geometry.name)
    yield str(table.dtypes.to_dict()).encode()
    yield pd.util.hash_pandas_object(pd.DataFrame(table).astype("string")).to_numpy().tobytes()
    if geometry is not None:
        yield str(geometry.crs).encode()
        yield b"".join(filter(None, shapely.to_wkb(geometry.to_numpy())))


def _file_content(path: Path) -> Iterator[bytes]:
    """A geodatabase is a folder; shapefiles and GeoPackages keep content in sibling files."""
    parts = path.rglob("*") if path.is_dir() else path.parent.glob(glob.escape(path.stem) + ".*")
    yield path.suffix.encode()
    for part in sorted({path, *parts}):
        if part.is_file() and not part.name.endswith(("-shm", ".lock")):
            status = part.stat()
            yield _file_digest(part.resolve(), status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=1024)
def _file_digest(path: Path, size: int, modified_ns: int) -> bytes:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()
    except OSError:
        return os.urandom(16)  # never a hit; the reader reports the cause if it matters


def _store(network: Network, path: Path) -> None:
    arrays = {
        f"{group}.{name}": np.require(value, requirements="C")
        for group in _ARRAY_GROUPS
        for name, value in getattr(network, group)._asdict().items()
    }
    for name, table in (("rows", network.rows), ("labels", network.node_labels.to_frame("label"))):
        arrays[name] = np.frombuffer(table.to_parquet(compression=None), np.uint8)
    about = {"plane": network.plane, "crs": network.crs.to_wkt(), "report": network.report}
    metadata = {"about": json.dumps(about), "digest": _arrays_digest(arrays)}
    # A cache that cannot be written only costs time.
    with suppress(OutputError, OSError):
        with replacing(path, overwrite=True) as draft:
            draft.write_bytes(safetensors.numpy.save(arrays, metadata))
        stored = sorted(path.parent.glob("*.safetensors"), key=lambda old: old.stat().st_mtime)
        for old in stored[:-_NETWORKS_ON_DISK]:
            old.unlink()


def _load(path: Path) -> Network | None:
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            metadata, names = stored.metadata(), stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
        about = json.loads(metadata["about"])
        # Kernels do not check their indices, so damaged arrays must never reach them.
        if metadata["digest"] != _arrays_digest(arrays):
            return None
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError):
        return None
    with suppress(OSError):
        path.touch()
    groups = {
        group: kind(*(arrays[f"{group}.{name}"][()] for name in kind._fields))
        for group, kind in _ARRAY_GROUPS.items()
    }
    return Network(
        **groups,
        rows=pd.read_parquet(io.BytesIO(arrays["rows"].data)),
        node_labels=pd.read_parquet(io.BytesIO(arrays["labels"].data))["label"],
        plane=Plane(*about["plane"]),
        crs=pyproj.CRS.from_wkt(about["crs"]),
        report=about["report"],
    )


def _arrays_digest(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].data)
    return digest.hexdigest()
