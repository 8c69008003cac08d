"""The stretches where a trip's two routes part."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd
import shapely

from . import tables
from .store import Store

_TRIPS_AT_ONCE = 2000
_NAMES_LISTED = 3


def update(store: Store, trip_ids: list[Any]) -> None:
    """Find these trips' disagreements afresh."""
    if len(tables.matchers(store)) < 2:
        return
    columns = ["fid", "trip_id", "matcher", "segment_id", "forward", "length_m", "name"]
    for start in range(0, len(trip_ids), _TRIPS_AT_ONCE):
        batch = trip_ids[start : start + _TRIPS_AT_ONCE]
        segments = store.read("segments", columns, trip_id=batch)
        stretches = list(partings(segments))
        fids = segments["fid"].to_numpy()
        wanted = [fid for sides in stretches for rows in sides for fid in fids[rows].tolist()]
        lines = store.read("segments", ["fid", "geometry"], fid=wanted).set_index("fid")
        segments["geometry"] = lines["geometry"].reindex(fids).to_numpy()
        store.replace("disagreements", _described(segments, stretches), trip_id=batch)


def find_all(store: Store) -> None:
    """Most trips' routes agree, which SQLite sees without handing their rows over."""
    way = "group_concat(segment_id || ' ' || forward) FILTER (WHERE matcher {} 'hmm')"
    differ = f"{way.format('=')} IS NOT {way.format('<>')}"
    trips = store.run(f"SELECT trip_id FROM segments GROUP BY trip_id HAVING {differ}")  # nosec B608
    update(store, [trip_id for (trip_id,) in trips])


def partings(segments: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each stretch, the rows of the model's way and of the HMM's. One may have none."""
    directed = 2 * pd.factorize(segments["segment_id"])[0] + segments["forward"].to_numpy(int)
    is_hmm = (segments["matcher"] == "hmm").to_numpy()
    for rows in segments.groupby("trip_id", sort=False, dropna=False).indices.values():
        model, hmm = rows[~is_hmm[rows]], rows[is_hmm[rows]]
        if np.array_equal(directed[model], directed[hmm]):
            continue
        ways = directed[model].tolist(), directed[hmm].tolist()
        for change, a, b, c, d in SequenceMatcher(None, *ways, autojunk=False).get_opcodes():
            if change != "equal":
                yield model[a:b], hmm[c:d]


def _described(
    segments: pd.DataFrame, stretches: list[tuple[np.ndarray, np.ndarray]]
) -> pd.DataFrame:
    trip_id, length_m, name, line = (
        segments[column].to_numpy() for column in ("trip_id", "length_m", "name", "geometry")
    )

    def streets(rows: np.ndarray) -> str:
        names = list(dict.fromkeys(text for text in name[rows] if isinstance(text, str) and text))
        return ", ".join(names[:_NAMES_LISTED]) + ("…" if len(names) > _NAMES_LISTED else "")

    def describe(model: np.ndarray, hmm: np.ndarray) -> dict[str, Any]:
        both = np.concatenate([model, hmm])
        return {
            "trip_id": trip_id[both[0]],
            "length_m": length_m[both].sum(),
            "model_m": length_m[model].sum(),
            "hmm_m": length_m[hmm].sum(),
            "model_streets": streets(model),
            "hmm_streets": streets(hmm),
            "geometry": shapely.multilinestrings(line[both]),
        }

    return pd.DataFrame([describe(*sides) for sides in stretches], dtype=object)
