"""What real vehicles and receivers do, for both matchers."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from plans import BLOCK, ZIGZAG, along, expected, grid, point_layer, route_of, street_layer


@pytest.mark.parametrize(("step_m", "every_s"), [(10, 1), (50, 5), (170, 20)])
def test_a_plain_drive_is_found_at_any_sampling_rate(match, step_m, every_s):
    result = match(grid(), point_layer(along(ZIGZAG, step_m), every_s))
    assert route_of(result) == expected(ZIGZAG)
    assert set(result.points["status"]) == {"matched"}
    assert result.routes["length_m"].item() == pytest.approx(9 * BLOCK, abs=15)
    assert result.routes["confidence"].item() > 0.9


@pytest.mark.parametrize(
    "corners",
    [
        [(0.5, 1), (4, 1), (1.5, 1)],
        [(0.5, 1), (3.6, 1), (1.5, 1)],
        [(0.5, 2), (3, 2), (3, 4), (1, 4), (1, 2), (0.5, 2)],
        [(0.5, 1), *[(2, 1), (2, 2), (1, 2), (1, 1)] * 2, (3.5, 1)],
    ],
    ids=["U-turn at a junction", "U-turn in mid-street", "round trip", "two laps"],
)
def test_real_turns_and_laps_are_kept_in_order(match, corners):
    xy = along(corners, 25)
    straightened = [c for i, c in enumerate(corners) if c != (1, 1) or corners[i - 1] == (1, 2)]
    assert route_of(match(grid(), point_layer(xy, 3, noise_m=2))) == expected(straightened)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stop_at", [2.0, 2.5], ids=["crossroads", "mid-block"])
def test_jitter_at_a_stop_invents_nothing(match, stop_at, seed):
    jitter = np.random.default_rng(seed).normal(0, 8, (180, 2)) + np.array([stop_at, 1]) * BLOCK
    xy = np.vstack(
        [along([(0.5, 1), (stop_at, 1)], 10), jitter, along([(stop_at, 1), (4.5, 1)], 10)]
    )
    assert route_of(match(grid(), point_layer(xy, 1))) == expected([(0.5, 1), (4.5, 1)])


@pytest.mark.parametrize("seed", range(3))
def test_jitter_between_two_carriageways_invents_nothing(match, seed):
    xs = range(0, 900, 150)
    east, west = [[(x, 0), (x + 150, 0)] for x in xs], [[(x + 150, 18), (x, 18)] for x in xs]
    crossings = [[(x, 0), (x, 18)] for x in xs]
    streets = street_layer(east + west + crossings, oneway=[1] * 12 + [0] * 6)
    jitter = np.random.default_rng(seed).normal(0, 7, (180, 2)) + np.array([440, 9])
    xy = np.vstack([along([(0.3, 0), (2.9, 0)], 10), jitter, along([(3, 0), (5.7, 0)], 10)])
    assert route_of(match(streets, point_layer(xy, 1))) == [(street, 1) for street in range(1, 7)]


@pytest.mark.parametrize(("step_m", "every_s"), [(10, 1), (40, 5)])
def test_an_unmapped_alley_is_marked_and_makes_no_detour(match, step_m, every_s):
    corners = [[(0, 0), (450, 0)], [(450, 0), (900, 0)], [(900, 0), (900, 300)]]
    streets = street_layer([*corners, [(900, 300), (450, 300)], [(450, 300), (0, 300)]])
    xy = along([(0.5, 0), (2.5, 0), (2.5, 2), (0.5, 2)], step_m)
    result = match(streets, point_layer(xy, every_s))
    assert route_of(result) == [(1, 1), (5, 1)]
    assert result.segments["break_reason"].dropna().tolist() == ["off_network"]


def test_a_long_loop_between_two_sparse_fixes_is_driven_not_broken(match):
    corners = [(0, 0), (1500, 0), (1500, -520), (1750, -520), (1750, 0), (3300, 0)]
    exits = [[(x, -520), (x, -700)] for x in (1500, 1750)]
    streets = street_layer([*pairwise(corners), *exits], oneway=1)
    xy = [(x, 0) for x in (1050, 1250, 1350, 1450, 1800, 1900, 2000, 2200)]
    points = point_layer(xy, seconds=[0, 10, 15, 20, 80, 85, 90, 100])
    assert route_of(match(streets, points)) == [(street, 1) for street in range(1, 6)]


@pytest.mark.parametrize("speed_kmh", [10, 25, 110])
def test_a_layer_that_is_slow_or_fast_all_over_gives_the_same_route(match, speed_kmh):
    corners = [(0.5, 1), (20, 1), (20, 17.5)]
    points = point_layer(along(corners, 950), 60)
    assert route_of(match(grid(22).assign(speed_kmh=speed_kmh), points)) == expected(corners)


def test_a_steady_offset_at_1_hz_does_not_add_up_to_a_side_lane(match):
    main = [[(0, 0), (600, 0)], [(600, 0), (1000, 0)], [(1000, 0), (1600, 0)]]
    lane = [[(600, 0), (600, 16), (1000, 16), (1000, 0)]]
    xy = [(x, 9.5) for x in range(20, 1590, 22)]
    result = match(street_layer(main + lane), point_layer(xy, 1, noise_m=0.5))
    assert route_of(result) == [(1, 1), (2, 1), (3, 1)]


def test_one_id_for_a_month_is_split_at_each_night(match):
    there, days = along(ZIGZAG), range(30)
    xy = np.vstack([there[::-1] if day % 2 else there for day in days])
    seconds = np.concatenate([86_400 * day + 5 * np.arange(len(there)) for day in days])
    segments = match(grid(), point_layer(xy, seconds=seconds, trip="van 7")).segments
    assert set(segments["trip_id"]) == {"van 7"}
    assert segments.groupby("part").size().tolist() == [len(expected(ZIGZAG))] * 30


def test_one_fix_that_steps_back_is_no_u_turn(match):
    xy = along([(0.5, 1), (5.5, 1)], 30)
    xy[12] = xy[10]
    assert route_of(match(grid(), point_layer(xy, 3))) == expected([(0.5, 1), (5.5, 1)])


@pytest.mark.parametrize("leap", [(10, 160), (40_000, 0)])
def test_one_outlier_is_marked_and_changes_nothing(match, leap):
    xy = along(ZIGZAG)
    xy[4] += leap
    result = match(grid(), point_layer(xy))
    assert route_of(result) == expected(ZIGZAG)
    assert result.points["status"].tolist() == ["matched"] * 4 + ["outlier"] + ["matched"] * 23


def test_fixes_with_no_place_or_time_are_invalid(match):
    points = point_layer(along(ZIGZAG)).to_crs(4326)
    points.loc[3, "geometry"] = None
    points.loc[7, "geometry"] = points.geometry.translate(
        -points.geometry.x[7], -points.geometry.y[7]
    )[7]
    points.loc[9, "time"] = pd.NaT
    result = match(grid(), points)
    assert route_of(result) == expected(ZIGZAG)
    assert sorted(result.points.query("status == 'invalid'")["source_id"]) == [3, 7, 9]
    assert sorted(result.points["source_id"]) == list(points.index)


def test_leaving_the_network_breaks_the_route(match):
    corners = [(3.5, 1), (9, 1), (9, 4), (3.5, 4)]
    result = match(grid(), point_layer(along(corners)))
    assert route_of(result) == expected([(3.5, 1), (6, 1)]) + expected([(6, 4), (3.5, 4)])
    assert result.segments["break_reason"].dropna().tolist() == ["off_network"]
    assert result.segments["part"].tolist() == [0, 0, 0, 1, 1, 1]
    assert result.routes["breaks"].item() == 1
    far = result.points["fix_x"] > grid().total_bounds[2] + 100
    assert set(result.points["status"][far]) == {"off_network"}


@pytest.mark.parametrize(("second_start", "reason"), [((2.5, 1), "pause"), ((2.5, 5), "gap")])
def test_a_long_silence_starts_a_new_part(match, second_start, reason):
    first, second = along([(0.5, 1), (2.5, 1)]), along([second_start, (5.5, second_start[1])])
    seconds = [*np.arange(len(first)) * 5, *(7200 + np.arange(len(second)) * 5)]
    result = match(grid(), point_layer(np.vstack([first, second]), seconds=seconds))
    assert result.segments["break_reason"].dropna().tolist() == [reason]
    assert result.points["part"].tolist() == [0] * len(first) + [1] * len(second)


def test_an_impossible_leg_is_a_break(match):
    xy = np.vstack([along([(0.2, 0), (1.8, 0)], 10), along([(4.2, 6), (5.8, 6)], 10)])
    result = match(grid(), point_layer(xy, 1))
    assert route_of(result) == expected([(0.2, 0), (1.8, 0)]) + expected([(4.2, 6), (5.8, 6)])
    assert result.routes["breaks"].item() == 1


@pytest.mark.parametrize("count", [1, 2, 300])
def test_a_vehicle_that_never_moves_has_points_and_no_travel(match, count):
    result = match(grid(), point_layer([(2.5 * BLOCK, BLOCK)] * count, 1, noise_m=6))
    assert result.segments.empty
    assert result.routes["length_m"].item() == 0
    assert result.routes.geometry.item() is None
    assert result.points["segment_id"].tolist() == ["2,1-3,1"] * count


@pytest.mark.parametrize(("step_m", "every_s"), [(10, 1), (50, 5)])
def test_driving_up_a_one_way_street_makes_no_detour(match, step_m, every_s):
    streets = grid()
    streets["oneway"] = np.where(streets["id"].isin(["2,1-3,1", "3,1-4,1"]), -1, 0)
    result = match(streets, point_layer(along([(0.5, 1), (5.5, 1)], step_m), every_s))
    assert route_of(result) == expected([(0.5, 1), (2, 1)]) + expected([(4, 1), (5.5, 1)])
    assert "off_network" in set(result.points["status"])


def test_disconnected_streets_are_matched_piece_by_piece(match):
    streets = street_layer([[(0, 0), (400, 0)], [(430, 0), (900, 0)]])
    result = match(streets, point_layer(along([(0.2, 0), (5.8, 0)], 70), 7))
    assert route_of(result) == [(1, 1), (2, 1)]
    assert result.routes["breaks"].item() == 1
    assert result.summary["streets"]["pieces"] == 2


def test_segment_times_and_speeds_follow_the_fixes(match):
    points = point_layer(along([(0.5, 1), (4.5, 1)], 50), 5, noise_m=0)
    segments = match(grid(), points).segments
    assert segments["speed_kmh"].to_numpy() == pytest.approx(36, abs=0.1)
    assert segments["share"].to_numpy() == pytest.approx([0.5, 1, 1, 1, 0.5], abs=0.01)
    assert segments["entry_time"].iloc[0] == points["time"].iloc[0]
    assert segments["exit_time"].iloc[-1] == points["time"].iloc[-1]
