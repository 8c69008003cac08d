"""Simulate GPS trips on a network, with their true routes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from ..compiled import Array
from ..errors import InputError
from ..matching.segments import draw_segments, leg_starts_m, segment_tokens
from ..metrics import TokenRoutes
from ..ragged import starts_of
from ..streets.network import Network
from ..trips import Trips
from .drivers import drive

_INTERVALS_S = (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90, 120)
_INTERVAL_WEIGHTS = np.array([9, 2, 2, 4, 6, 9, 7, 26, 7, 20, 4, 4]) / 100
_SHORTEST_TRIP_M = 200.0
_FIRST_DAY_S = 1_767_225_600.0


@dataclass(frozen=True)
class Fleet:
    """What is left as None varies from trip to trip."""

    interval_s: float | None = None
    noise_m: float | None = None
    length_m: float | None = None

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("interval", self.interval_s, 1, 900),
            ("noise", self.noise_m, 0, 200),
            ("length", self.length_m, _SHORTEST_TRIP_M, 1e6),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(
                    f"The {name} must be from {least:,.0f} to {most:,.0f}, not {value:g}."
                )


def simulate(
    network: Network, count: int, seed: int, fleet: Fleet | None = None
) -> tuple[Trips, TokenRoutes]:
    rng, fleet = np.random.default_rng(seed), fleet or Fleet()
    tracks, times, routes = [], [], []
    for _ in range(50 * count):
        interval_s = fleet.interval_s or float(rng.choice(_INTERVALS_S, p=_INTERVAL_WEIGHTS))
        usual_m = min(1800 + 220 * interval_s, 9000)
        legs, errands = drive(network.graph, rng, fleet.length_m or usual_m * rng.lognormal(0, 0.6))
        if (legs["to_m"] - legs["from_m"]).sum() < _SHORTEST_TRIP_M:
            continue
        xy, tokens = _true_track(network, legs, errands, rng)
        if rng.random() < 0.12:
            _lose_the_sky(xy, rng)
        seconds = _sample_times(len(xy), interval_s, rng)
        seconds = seconds[np.isfinite(xy[seconds, 0])]
        tracks.append(_with_gps_error(xy, seconds, fleet.noise_m, rng))
        times.append(_FIRST_DAY_S + rng.integers(6 * 3600, 22 * 3600) + seconds)
        routes.append(tokens)
        if len(routes) == count:
            break
    else:
        raise InputError("These streets are too short or too disconnected to simulate trips on.")
    start = starts_of(np.array([len(track) for track in tracks]))
    lon, lat = network.plane.unproject(*np.concatenate(tracks).T)
    trips = Trips(
        pd.DataFrame({"trip_id": np.arange(1, count + 1)}),
        start,
        lon,
        lat,
        np.concatenate(times),
        np.zeros(start[-1], np.int8),
        pd.Series(np.arange(1, start[-1] + 1)),
    )
    return trips, TokenRoutes(starts_of(np.array([len(r) for r in routes])), np.concatenate(routes))


def _true_track(
    network: Network, legs: Array, errands: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Where the vehicle is each second, and the streets that it drives."""
    starts_m = leg_starts_m(legs)
    drawn = draw_segments(network, legs, starts_m)
    along_m, errand_s = _progress(network, legs, starts_m, errands, rng)
    xy = np.column_stack([np.interp(along_m, drawn.along_m, axis) for axis in drawn.xy.T])

    # A drawn centre line is not where the lane is, and the map itself is a little off.
    ahead = (
        np.column_stack([np.interp(along_m + 6, drawn.along_m, axis) for axis in drawn.xy.T]) - xy
    )
    ahead /= np.maximum(np.hypot(*ahead.T), 1.0)[:, None]
    xy += rng.normal(1.5, 1.5) * ahead[:, ::-1] * [1, -1]
    knots_m = np.arange(along_m[0], along_m[-1] + 300, 150.0)
    map_error = rng.standard_t(4, (2, len(knots_m))) * rng.uniform(0.3, 3.5)
    if rng.random() < 0.25:  # a rebuilt junction, or a road that was drawn badly
        first = rng.integers(len(knots_m))
        map_error[:, first : first + rng.integers(1, 4)] += rng.normal(0, 14, (2, 1))
    if rng.random() < 0.4:  # a district that was traced from shifted imagery
        map_error += uniform_filter1d(rng.normal(size=map_error.shape), 12) * rng.uniform(3, 16)
    xy += np.column_stack([np.interp(along_m, knots_m, axis) for axis in map_error])
    xy = uniform_filter1d(xy, int(rng.choice([1, 3, 5])), axis=0, mode="nearest")

    for second in errand_s[::-1]:
        if rng.random() < 0.25:
            way_in = _car_park(xy[second], rng)
            xy = np.concatenate([xy[:second], way_in, way_in[::-1], xy[second:]])
    if rng.random() < 0.15:
        xy = np.concatenate([_car_park(xy[0], rng)[::-1], xy])
    if rng.random() < 0.15:
        xy = np.concatenate([xy, _car_park(xy[-1], rng)])
    return xy, segment_tokens(drawn.segments)


def _progress(
    network: Network, legs: Array, starts_m: Array, errands: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Distance along the route at each second, and the seconds at which errands begin."""
    graph, edges, count = network.graph, legs["edge"], len(legs)
    leg_m = legs["to_m"] - legs["from_m"]
    speed_ms = graph.speed_ms[edges].astype(float)
    if np.ptp(speed_ms) < 0.5 and rng.random() < 0.7:
        # The layer knows no speeds; long streets tend to be the fast ones.
        speed_ms = uniform_filter1d(np.clip(7 + graph.length_m[edges] / 22.0, 8, 33), 5)
    traffic = uniform_filter1d(rng.normal(size=count), 4) * rng.uniform(0.2, 0.8)
    speed_ms = np.clip(speed_ms * rng.uniform(0.45, 1.2) * np.exp(traffic), 1.5, 38)

    waits = (rng.random(count) < rng.uniform(0.02, 0.4)) & (speed_ms < 18)
    wait_s = waits * rng.exponential(rng.uniform(10, 40), count)
    before_end_m = np.minimum(4 + rng.exponential(10, count), leg_m)
    wait_s[errands] = np.minimum(rng.lognormal(3.8, 1.1, len(errands)), 700)
    before_end_m[errands] = leg_m[errands] * rng.random(len(errands)) ** 2
    before_end_m[errands[edges[np.minimum(errands + 1, count - 1)] == edges[errands] ^ 1]] = 0
    metres = np.column_stack([leg_m - before_end_m, np.zeros(count), before_end_m])
    seconds = metres / speed_ms[:, None] + np.outer(wait_s, [0, 1, 0])
    idle_s = rng.exponential(40, 2) * (rng.random(2) < 0.35)
    knot_s = idle_s[0] + 3 + np.concatenate([[0], np.cumsum(seconds)])
    knot_m = starts_m[0] + np.concatenate([[0], np.cumsum(metres)])
    along_m = np.interp(np.arange(knot_s[-1] + idle_s[1] + 4), knot_s, knot_m)
    return uniform_filter1d(along_m, 5, mode="nearest"), knot_s[3 * errands + 1].astype(np.int64)


def _car_park(entrance: Array, rng: np.random.Generator) -> Array:
    """A slow drive away from the streets, one position a second."""
    seconds = int(rng.uniform(6, 35))
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.2, seconds))
    steps = np.column_stack([np.cos(heading), np.sin(heading)]) * rng.uniform(1.5, 3.5)
    steps = np.concatenate([steps, np.zeros((int(rng.exponential(20)), 2))])
    return np.asarray(entrance + np.cumsum(steps, axis=0))


def _lose_the_sky(xy: Array, rng: np.random.Generator) -> None:
    """A receiver draws a straight line; or it coasts, falls silent (NaN), and returns far out."""
    lost = xy[rng.integers(len(xy)) : -1][: rng.integers(12, 35)]
    if len(lost) < 12:
        return
    if rng.random() < 0.35:
        lost[:] = np.linspace(lost[0], lost[-1], len(lost))
        return
    coasting_s = rng.integers(3, 10)
    lost[:coasting_s] = lost[0] + np.outer(np.arange(coasting_s), lost[1] - lost[0])
    lost[coasting_s:-3] = np.nan
    lost[-3:] += np.outer(rng.uniform(0, 0.7) ** np.arange(3), rng.normal(0, 45, 2))


def _sample_times(duration_s: int, interval_s: float, rng: np.random.Generator) -> Array:
    count = int(duration_s / interval_s * 2) + 2
    steps = interval_s * (
        1 + rng.choice([0, 0.05, 0.25], p=[0.5, 0.35, 0.15]) * rng.normal(size=count)
    )
    seconds = np.cumsum(np.maximum(steps.round(), 1)).astype(np.int64)
    seconds = seconds[(seconds < duration_s - 1) & (rng.random(count) > rng.choice([0, 0.03, 0.1]))]
    if rng.random() < 0.15:
        tunnel = rng.uniform(0, duration_s)
        seconds = seconds[(seconds < tunnel) | (seconds > tunnel + rng.uniform(20, 180))]
    return np.concatenate([[0], seconds, [duration_s - 1]])


def _with_gps_error(
    xy: Array, seconds: Array, noise_m: float | None, rng: np.random.Generator
) -> Array:
    """Error that drifts slowly, swells among tall buildings, and now and then is far out."""
    is_city = rng.random() < 0.45
    if noise_m is None:
        noise_m = rng.lognormal(np.log(9.0 if is_city else 3.5), 0.45)
    keep = np.exp(-1 / rng.lognormal(np.log(45), 0.8))
    start = keep * rng.normal(size=(1, 2))
    drift = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=xy.shape), 0, start)[0]
    place = xy[seconds]
    step_s = np.median(np.diff(seconds))
    # Receivers smooth their output, so fixes a second apart share most of their error.
    fresh = rng.uniform(0.1, 0.9) * min(1.0, 0.3 + step_s / 15 + (rng.random() < 0.15))
    error = np.sqrt(1 - fresh**2) * drift[seconds] + fresh * rng.normal(size=place.shape)
    waves = rng.normal(size=(2, 5)) / rng.lognormal(np.log(800), 0.6)
    canyons = np.cos(place @ waves + rng.uniform(0, 2 * np.pi, 5)).sum(axis=1) / 1.6
    swell = np.exp(
        np.minimum(canyons, 2.0) * rng.uniform(*((0.3, 0.9) if is_city else (0.0, 0.45)))
    )
    tails = np.exp(rng.normal(size=len(place)) * rng.uniform(0, 0.6) * min(1.0, step_s / 15))
    error *= (np.minimum(noise_m * swell, max(noise_m, 55.0)) * tails)[:, None]
    is_outlier = rng.random(len(place)) < rng.choice([0, 0.003, 0.02], p=[0.5, 0.3, 0.2])
    error[is_outlier] += rng.normal(size=(is_outlier.sum(), 2)) * rng.uniform(4, 20) * noise_m
    return np.asarray(place + error)
