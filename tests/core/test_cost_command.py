import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import geopandas as gpd
import pytest
from rides import Town

from streetmatch.core import cli, job
from streetmatch.core.costs import file


@pytest.fixture
def town(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town = Town()
    town.streets.to_file("streets.gpkg")
    routes = town.walks(120)
    routes.rename(columns={"segment_id": "id"}).to_csv("routes.csv", index=False)
    town.fares = town.totals(routes)
    town.fares.to_csv("fares.csv", index=False)
    return town


def costs(*more, output="out.gpkg"):
    return cli.main(["costs", "streets.gpkg", "routes.csv", "-o", output, "--quiet", *more])


def test_the_command_writes_costs_and_updates_them(town, capsys):
    assert costs("--totals", "fares.csv") == 0
    assert "Mean error on 18 held-out trips" in capsys.readouterr().out
    layer = gpd.read_file("out.gpkg", layer="costs")
    assert {"segment_id", "forward", "cost", "uncertainty", "trips"} <= set(layer)
    assert layer.crs == town.streets.crs
    assert town.error(file.read_costs("out.gpkg")) < 1e-8

    assert costs("--totals", "fares.csv", "--update", "out.gpkg", "--json", output="b.gpkg") == 0
    assert json.loads(capsys.readouterr().out)["earlier_trips"] == 120
    assert file.read_costs("b.gpkg").costs["trips"].tolist() == (2 * layer["trips"]).tolist()
    assert town.error(file.read_costs("b.gpkg")) < 1e-8


def test_totals_as_a_spreadsheet_saves_them_give_the_same_costs(town, tmp_path, capsys):
    rows = [
        f"{trip:05};{total:.8f};x".replace(".", ",") for trip, total in town.fares.itertuples(False)
    ]
    rows[5] = "00005;;"
    text = "\r\n".join(["Fares in March", "", "Trip ID;Fare;Note", *rows, "777;1;", ";;"])
    (tmp_path / "saved.csv").write_text(text, encoding="utf-8-sig")
    assert costs("--totals", "saved.csv", "--totals-field", "fare") == 0
    assert town.error(file.read_costs("out.gpkg")) < 1e-8
    said = capsys.readouterr().out
    assert "1 trips have no total" in said and "1 totals have no route" in said


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("trip_id,fare\n0,$4", "The fare of trip 0 is '$4', which is no plain number"),
        ('trip_id,fare\n0,9.5\n1,"1,250"', "'1,250', which may be in thousands"),
        ('trip_id,fare\n0,"1,900.5"\n1,"1,250"', "'1,250', which may be in thousands"),
        ("trip_id;fare\n0;9,5\n1;1.250", "'1.250', which may be in thousands"),
        ("trip_id,fare\n0,4\n0,5", "an earlier row gives it another"),
        ("trip_id,fare,tip\n0,4,1", "--totals-field"),
        ("ride,fare\n0,4", "need a field trip_id"),
        ("trip_id,fare\nx,4", "no trip id in common"),
        ("trip_id,fare\n0,0\n1,0", "no costs to learn"),
        ("trip_id,fare\n0,", "No trip has both"),
        ("trip_id,fare\n", "no rows"),
    ],
)
def test_unusable_totals_are_explained(town, tmp_path, capsys, table, cause):
    (tmp_path / "bad.csv").write_text(table)
    assert costs("--totals", "bad.csv") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out.gpkg").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "The routes have no times"),
        ("--intercept", "use --totals"),
        ("--totals fares.csv --bands 7,19", "Time bands need routes with times"),
        ("--totals fares.csv --bands 7-10", "Write time bands like"),
        ("--totals fares.csv --bands 7,25", "from 0:00 to 23:59"),
        ("--totals fares.csv --strength nan", "must be 0 or more"),
        ("--totals fares.csv --half-life 50", "use --update"),
        ("--totals fares.csv --update streets.gpkg", "holds no StreetMatch costs"),
    ],
)
def test_unusable_options_are_explained(town, capsys, options, cause):
    assert costs(*options.split()) == 1
    assert cause in capsys.readouterr().err


def test_a_fit_is_never_replaced_by_its_own_update_nor_read_if_newer_or_edited(
    town, monkeypatch, capsys
):
    assert costs("--totals", "fares.csv") == 0
    update = ("--totals", "fares.csv", "--update", "out.gpkg")
    assert costs(*update, "--overwrite") == 1
    assert "is one of the inputs" in capsys.readouterr().err
    with closing(sqlite3.connect("out.gpkg")) as connection:
        connection.execute("ALTER TABLE costs RENAME COLUMN evidence TO other")
    assert costs(*update, output="b.gpkg") == 1
    assert "have been changed" in capsys.readouterr().err
    monkeypatch.setattr(file, "_KIND", replace(file._KIND, version=0))
    assert costs(*update, output="b.gpkg") == 1
    assert "newer StreetMatch" in capsys.readouterr().err


def test_a_match_feeds_the_command(tmp_path, capsys):
    sample, result = str(job.SAMPLE), str(tmp_path / "result.gpkg")
    assert cli.main(["match", sample, sample, "-o", result, "--matcher", "hmm", "--quiet"]) == 0
    assert cli.main(["costs", sample, result, "-o", str(tmp_path / "c.gpkg"), "--quiet"]) == 0
    assert "with constant speed" in capsys.readouterr().out
