import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pytest

from streetmatch.core.errors import InputError, OutputError
from streetmatch.core.job import SAMPLE
from streetmatch.core.result import read_result
from streetmatch.core.review import disagreements, jobs, summaries
from streetmatch.core.review.saving import save_copy
from streetmatch.core.review.store import opened
from streetmatch.core.settings import Settings


@pytest.fixture(scope="module")
def matched(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("review") / "result.gpkg")
    jobs.match(str(SAMPLE), str(SAMPLE), path, Settings(), lambda *_: None, reference=str(SAMPLE))
    return path


@pytest.fixture
def result(matched, tmp_path):
    return str(shutil.copy(matched, tmp_path))


def first_fix(result):
    return next(gpd.read_file(result, layer="points", skip_features=4, max_features=1).itertuples())


def correction(fix, kind, east=0):
    return {"kind": kind, "source_id": fix.source_id, "x": fix.fix_x + east, "y": fix.fix_y}


def in_order(frame):
    return pd.DataFrame(frame).sort_values(["trip_id", "matcher"], kind="stable", ignore_index=True)


def test_matching_a_trip_again_from_the_result_alone_reproduces_it(matched, result):
    before = read_result(matched)
    for trip_id in before.routes["trip_id"].unique().tolist():
        jobs.revise(result, str(SAMPLE), trip_id, [], [])
    after = read_result(result)
    for layer in ("routes", "segments", "points", "metrics"):
        old, new = (in_order(getattr(each, layer)) for each in (before, after))
        times = list(old.select_dtypes("datetimetz"))
        for name in times:
            assert ((old[name] - new[name]).abs().dropna() < pd.Timedelta("10ms")).all()
        old, new = (each.drop(columns=[*times, "geometry"], errors="ignore") for each in (old, new))
        pd.testing.assert_frame_equal(old, new, atol=1e-3)


def test_gdal_finds_changed_rows_through_its_spatial_index_and_counts_them(result):
    fix = first_fix(result)
    jobs.revise(result, str(SAMPLE), fix.trip_id, [correction(fix, "ignore")], [])
    near = (fix.fix_x - 1, fix.fix_y - 1, fix.fix_x + 1, fix.fix_y + 1)
    assert gpd.read_file(result, layer="points", bbox=near)["status"].tolist() == ["ignored"] * 2
    with closing(sqlite3.connect(result)) as database:
        count = "SELECT count(*) FROM {}"
        for table in ("segments", "rtree_segments_geom"):
            assert database.execute(count.format(table)).fetchone() == (
                len(read_result(result).segments),
            )


def test_a_refused_correction_changes_nothing(matched, result):
    fix = first_fix(result)
    with pytest.raises(InputError, match="within"):
        jobs.revise(result, str(SAMPLE), fix.trip_id, [correction(fix, "pin", east=1e6)], [])
    assert gpd.read_file(result, layer="corrections").empty
    assert read_result(result).points.equals(read_result(matched).points)


def test_a_failure_halfway_rolls_every_table_back(matched, result):
    with pytest.raises(OutputError), opened(result) as store:
        store.replace("routes", pd.DataFrame())
        store.run("DELETE FROM no_such_table")
    assert len(read_result(result).routes) == len(read_result(matched).routes)


def test_updated_summaries_equal_fresh_ones(result):
    def tables():
        frames = [gpd.read_file(result, layer=name) for name in ("street_traffic", "street_error")]
        frames = [frame.drop(columns="geometry") for frame in frames]
        return [frame.sort_values(list(frame), ignore_index=True) for frame in frames]

    summaries.summarise(result)
    untouched, fix = tables(), first_fix(result)
    touched = jobs.revise(result, str(SAMPLE), fix.trip_id, [correction(fix, "pin", east=300)], [])
    summaries.summarise(result, touched)
    updated = tables()
    summaries.summarise(result)
    for before, ours, fresh in zip(untouched, updated, tables(), strict=True):
        pd.testing.assert_frame_equal(ours, fresh)
        assert not before.equals(ours)


def test_a_copy_that_cannot_be_written_is_refused(result, tmp_path):
    with pytest.raises(OutputError, match="cannot be"):
        save_copy(result, f"{result}/inside-a-file.gpkg")


def test_a_later_releases_review_is_refused(result, tmp_path):
    with opened(result) as store:
        store.run("UPDATE review SET version = version + 1")
    with pytest.raises(InputError, match="later StreetMatch"):
        jobs.adopt(result, str(tmp_path / "copy.gpkg"))


@pytest.mark.parametrize(
    ("model", "hmm", "expected"),
    [
        ("abcd", "abcd", []),
        ("abcde", "axyde", [("bc", "xy")]),
        ("abcdef", "axcdey", [("b", "x"), ("f", "y")]),
        ("abc", "absSc", [("", "sS")]),
        ("abc", "aBc", [("b", "B")]),
        ("abcabc", "abc", [("abc", "")]),
    ],
)
def test_partings(model, hmm, expected):
    """A letter is a street, and a capital is the same street the other way."""
    letters = pd.Series(list(model + hmm))
    segments = pd.DataFrame(
        {
            "trip_id": 1,
            "matcher": ["transformer"] * len(model) + ["hmm"] * len(hmm),
            "segment_id": letters.str.lower(),
            "forward": letters.str.islower(),
        }
    )
    found = [tuple("".join(letters[rows]) for rows in s) for s in disagreements.partings(segments)]
    assert found == expected
