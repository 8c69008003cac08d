"""Make the synthetic sample: python -m streetmatch.core.training.sample

An invented district on Manhattan's street plan, in LION's format, with simulated trips.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..geopackage import DATASET_OPTIONS
from ..job import SAMPLE
from ..outputs import replacing
from ..settings import Settings
from ..streets.cache import prepare
from .simulate import Fleet, simulate
from .simulated_file import write_simulation

_AVENUE_X_M = (0, 250, 480, 640, 800, 1060, 1320, 1570)
_STREETS, _BLOCK_M = 28, 80.0
_PARK = shapely.box(645, 17.05 * _BLOCK_M, 1315, 22.95 * _BLOCK_M)
_BOULEVARD = ((1, 0), (2, 6), (3, 10), (4, 14), (5, 17))
_RAMP_STREETS = (3, 13, 23)
_GRID_TURN = np.radians(-29)
_ORIGIN_FEET = (986_000.0, 207_000.0)
_FEET_IN_M = 3937 / 1200
_NOTE = "Synthetic: invented streets in LION's format, with simulated trips."


class _Street(NamedTuple):
    name: str
    direction: str
    points: list[tuple[float, float]]
    mph: int = 25
    kind: str = "1"
    levels: str = "MM"


def _ordinal(number: int) -> str:
    ending = {1: "ST", 2: "ND", 3: "RD"}.get(number % 10, "TH")
    return f"{number}{'TH' if 10 < number < 14 else ending}"


def _grid() -> Iterator[_Street]:
    ys = [row * _BLOCK_M for row in range(_STREETS)]
    for number, x in enumerate(_AVENUE_X_M):
        direction = "T" if number in (0, 3, 7) else "WA"[number % 2]
        for y, next_y in pairwise(ys):
            yield _Street(f"{'ABCDEFGH'[number]} AVENUE", direction, [(x, y), (x, next_y)])
    for number, y in enumerate(ys):
        direction = "T" if number % 9 == 0 or number in _RAMP_STREETS else "WA"[number % 2]
        for x, next_x in pairwise(_AVENUE_X_M):
            yield _Street(f"{_ordinal(number + 1)} STREET", direction, [(x, y), (next_x, y)], 20)


def _boulevard() -> Iterator[_Street]:
    for (avenue, first), (next_avenue, last) in pairwise(_BOULEVARD):
        xs = np.linspace(_AVENUE_X_M[avenue], _AVENUE_X_M[next_avenue], last - first + 1)
        corners = [(float(x), (first + step) * _BLOCK_M) for step, x in enumerate(xs)]
        for start, end in pairwise(corners):
            yield _Street("SLANT BOULEVARD", "T", [start, end])


def _river_drive() -> Iterator[_Street]:
    """Two raised carriageways, reached by ramps from the last avenue."""
    shore = _AVENUE_X_M[-1]
    for side, direction in ((70, "A"), (92, "W")):

        def place(y: float, side: int = side) -> tuple[float, float]:
            return shore + side + 45 * float(np.sin(y / 380)) ** 2, y

        joins = [street * _BLOCK_M + offset for street in _RAMP_STREETS for offset in (-150, 150)]
        for y, next_y in pairwise(joins[1:-1]):
            curve = [place(float(at)) for at in np.linspace(y, next_y, 9)]
            yield _Street("RIVER DRIVE", direction, curve, 40, "2", "QQ")
        for y in joins[1:-1]:
            street_y = min(_RAMP_STREETS, key=lambda row: abs(row * _BLOCK_M - y)) * _BLOCK_M
            bend = (shore + side - 15.0, street_y + (y - street_y) / 5)
            is_entry = (y > street_y) == (direction == "W")
            points = [(shore, street_y), bend, place(y)]
            yield _Street("RIVER DRIVE RAMP", "W" if is_entry else "A", points, 25, "9", "MQ")


def district() -> gpd.GeoDataFrame:
    crossings = [point for street in _boulevard() for point in street.points]
    streets = [*_boulevard(), *_river_drive()]
    for street in _grid():
        (x, y), (next_x, _) = street.points
        cuts = sorted({p for p in crossings if p[1] == y and x < p[0] < next_x})
        for piece in pairwise([street.points[0], *cuts, street.points[1]]):
            is_path = shapely.LineString(piece).intersects(_PARK)
            changes = {"name": "PARK PATH", "direction": "P", "kind": "6"} if is_path else {}
            streets.append(street._replace(points=list(piece), **changes))  # type: ignore[arg-type]

    ends = pd.Series([street.points[end] for street in streets for end in (0, -1)])
    nodes = pd.Series(pd.factorize(ends)[0] + 1).map("{:07}".format).to_numpy()
    cos, sin = np.cos(_GRID_TURN), np.sin(_GRID_TURN)
    to_feet = np.array([[cos, sin], [-sin, cos]]) * _FEET_IN_M
    return gpd.GeoDataFrame(
        [
            {
                "Street": street.name,
                "FeatureTyp": "W" if street.kind == "6" else "0",
                "SegmentTyp": {"2": "R", "9": "E"}.get(street.kind, "U"),
                "TrafDir": street.direction,
                "SpecAddr": " ",
                "SegmentID": f"{number + 1:07}",
                "NodeIDFrom": nodes[2 * number],
                "NodeIDTo": nodes[2 * number + 1],
                "NodeLevelF": street.levels[0],
                "NodeLevelT": street.levels[1],
                "RW_TYPE": f"{street.kind:>2}",
                "Status": "2",
                "POSTED_SPEED": str(street.mph),
                "geometry": shapely.MultiLineString([street.points @ to_feet + _ORIGIN_FEET]),
            }
            for number, street in enumerate(streets)
        ],
        crs=2263,
    )


def main() -> None:
    streets = district()
    network = prepare(streets, Settings())
    trips, routes = simulate(
        network, 20, seed=1, fleet=Fleet(interval_s=30, noise_m=14, length_m=4000)
    )
    with replacing(SAMPLE, overwrite=True) as draft:
        streets.to_file(
            draft, layer="streets", layer_metadata={"DESCRIPTION": _NOTE}, **DATASET_OPTIONS
        )
        write_simulation(draft, network, trips, routes)


if __name__ == "__main__":
    main()
