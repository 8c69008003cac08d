"""What holds for every route, checked on the sample's seeded, simulated trips."""

import numpy as np
import pandas as pd
import pytest
import shapely
from plans import route_of

from streetmatch.core import api, batches, cli, job
from streetmatch.core.matching import paths


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Trips at all sampling rates and noise levels."""
    path = tmp_path_factory.mktemp("fleet") / "fleet.gpkg"
    assert cli.main(["simulate", str(job.SAMPLE), "-o", str(path), "--trips", "60"]) == 0
    return path


def test_routes_are_connected_lawful_and_in_time_order(match, sample, fleet):
    result = match(sample[0], fleet, reference=fleet)
    segments = result.segments.merge(
        sample[0][["SegmentID", "TrafDir"]], "left", left_on="segment_id", right_on="SegmentID"
    )
    assert not (segments["TrafDir"] == segments["forward"].map({1: "A", 0: "W"})).any()
    assert "P" not in set(segments["TrafDir"])
    before = segments.groupby(["trip_id", "part"]).shift().dropna(subset="seq")
    after = segments.loc[before.index]
    assert (before["to_node"] == after["from_node"]).all()
    assert (before["exit_time"] == after["entry_time"]).all()
    ends, starts = shapely.get_point(before["geometry"], -1), shapely.get_point(after.geometry, 0)
    assert shapely.distance(np.asarray(ends), np.asarray(starts)).max() < 0.2
    assert (segments["exit_time"] >= segments["entry_time"]).all()
    assert (result.points.groupby("trip_id")["along_m"].diff().dropna() >= -0.05).all()
    drawn_m = result.routes.length.fillna(0).to_numpy() * 1200 / 3937
    assert drawn_m == pytest.approx(result.routes["length_m"].to_numpy(), abs=1)
    assert next(iter(result.summary["metrics"].values()))["mismatch"] < 0.12


def test_each_point_appears_once_and_lies_on_its_segment(sample):
    streets, points, _ = sample
    result = api.match(streets, points)
    for _, rows in result.points.groupby("matcher"):
        assert sorted(rows["source_id"]) == list(points.index)
    placed = result.points.merge(result.segments, on=["trip_id", "matcher", "seq"])
    assert (placed["segment_id_x"] == placed["segment_id_y"]).all()
    assert placed["geometry_x"].distance(placed["geometry_y"]).max() < 0.2
    fixes = points.to_crs(streets.crs).geometry[placed["source_id"]]
    apart_m = placed["geometry_x"].distance(fixes, align=False) * 1200 / 3937
    assert apart_m.to_numpy() == pytest.approx(placed["distance_m"].to_numpy(), abs=0.05)


def test_row_order_repeats_crs_and_drawing_change_no_route(match, sample):
    streets, points, _ = sample
    wanted = match(streets, points)
    redrawn = streets.assign(
        geometry=streets.reverse(),
        TrafDir=streets["TrafDir"].replace({"W": "A", "A": "W"}),
        NodeIDFrom=streets["NodeIDTo"],
        NodeIDTo=streets["NodeIDFrom"],
        NodeLevelF=streets["NodeLevelT"],
        NodeLevelT=streets["NodeLevelF"],
    ).sample(frac=1, random_state=1)
    shuffled = pd.concat([points, points[::4]]).sample(frac=1, random_state=2)
    result = match(redrawn.to_crs(4326), shuffled.to_crs(32618))
    for trip in wanted.routes["trip_id"]:
        assert [(name, 1 - way) for name, way in route_of(result, trip)] == route_of(wanted, trip)


def test_batches_threads_and_the_path_cache_change_no_route(match, sample, fleet, monkeypatch):
    wanted = match(sample[0], fleet, threads=1)
    monkeypatch.setattr(batches, "FIXES_IN_BATCH", 1)
    monkeypatch.setattr(paths, "KEPT_ENTRIES", 0)
    assert route_of(match(sample[0], fleet, threads=3)) == route_of(wanted)


def test_threads_change_no_value_and_no_order_of_rows(sample, fleet, monkeypatch):
    monkeypatch.setattr(batches, "_LEAST_FIXES_IN_BATCH", 1)
    one, three = (api.match(sample[0], fleet, threads=threads) for threads in (1, 3))
    pd.testing.assert_frame_equal(one.segments, three.segments)
    pd.testing.assert_frame_equal(one.points, three.points)


def test_the_transformer_beats_the_hmm_on_unseen_streets(sample, fleet):
    metrics = api.match(sample[0], fleet, reference=fleet).summary["metrics"]
    assert metrics["transformer"]["mismatch"] < metrics["hmm"]["mismatch"]
