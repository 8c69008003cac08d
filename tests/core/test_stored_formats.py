"""Files that released versions wrote. Add an archive for each new format, and never remake one."""

import shutil
from pathlib import Path

import plans
import pytest
from test_place import HABIT, sparse_trip

import streetmatch

ARCHIVES = sorted((Path(__file__).parents[1] / "stored").glob("formats-*.zip"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.stem)
def stored(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_result_opens_whole():
    result = streetmatch.read_result("result.gpkg")
    assert plans.route_of(result, "007") == 2 * plans.expected(plans.ZIGZAG)
    assert [len(layer) for layer in (result.routes, result.points, result.metrics)] == [2, 56, 2]
    assert result.points["time"].iloc[0] == plans.START
    assert result.summary["points"] == 28
    assert result.info["model"]["architecture"] == "lattice"


def test_a_model_still_knows_its_habits():
    options = {"model": "model.safetensors", "matcher": "transformer"}
    result = streetmatch.match(plans.grid(), sparse_trip("new", 99), **options)
    assert plans.route_of(result) == plans.expected(HABIT)


def test_a_run_resumes_where_it_now_lies():
    Path("model.safetensors.run").rename("moved.safetensors.run")
    summary = streetmatch.train(plans.grid(), output="moved.safetensors", resume=True, epochs=40)
    assert summary["epochs"] >= 40
    assert summary["trips"] == {"training": 16, "validation": 2, "held_out": 2}
    assert Path("moved.safetensors").exists()


def test_a_fit_predicts_and_takes_new_trips():
    predicted = streetmatch.predict_costs(plans.grid(), "costs.gpkg", "result.gpkg")
    assert predicted["predicted"].item() == pytest.approx(135, rel=0.05)
    updated = streetmatch.fit_costs(plans.grid(), "result.gpkg", update="costs.gpkg")
    assert updated.costs["trips"].max() == 2
