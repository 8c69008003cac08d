"""What can go wrong around a job. QGIS must go on, and nothing may be lost or left behind."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import processing
import pytest
import qgis.utils
from driving import (
    answer_file_dialog,
    click,
    finish,
    grid_points,
    grid_streets,
    in_background,
    match,
    open_tab,
    pause,
    pick,
    press,
    row_of_streets,
    save_result,
    saved_as,
    start_plugin,
    streets_of,
    try_match,
    wait_until,
)
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface


def start_and_reach_the_engine(dock):
    click(open_tab(dock, dock.first_page).currentWidget().match_button)
    # A paused engine is sure to be in mid-match for as long as the test needs.
    process_id = dock.engine.process_id
    os.kill(process_id, signal.SIGSTOP)
    wait_until(lambda: dock.progress.value() >= 25)
    return process_id


def is_running(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


posix_only = pytest.mark.skipif(os.name != "posix", reason="pauses the engine with a signal")
linux_only = pytest.mark.skipif(not Path("/proc").exists(), reason="uses /proc or prlimit")


@posix_only
def test_cancel_and_a_dead_engine_leave_nothing_behind_and_matching_goes_on(dock):
    from streetmatch.ui.folders import in_profile

    grid_streets(), grid_points()
    drafts = dock.workspace.closed_drafts()
    cancelled = start_and_reach_the_engine(dock)
    click(dock.cancel)
    assert finish(dock) is None
    assert not is_running(cancelled)

    os.kill(start_and_reach_the_engine(dock), signal.SIGKILL)
    assert "The engine stopped" in finish(dock)

    assert dock.workspace.closed_drafts() == drafts
    assert not list(in_profile("scratch").iterdir())
    assert streets_of(match(dock), "a") == row_of_streets(1)


def test_removing_an_input_during_a_match_does_no_harm(dock):
    streets, points = grid_streets(), grid_points()
    click(dock.match_tab.match_button)
    QgsProject.instance().removeMapLayers([streets.id(), points.id()])
    assert finish(dock) is None
    assert dock.workspace.review.table.trip_ids == ["a", "b"]


def test_closing_the_project_cancels_the_match(dock):
    grid_streets(), grid_points()
    click(dock.match_tab.match_button)
    QgsProject.instance().clear()
    pause(100)
    assert not dock.runner.busy
    assert not QgsProject.instance().mapLayers()


@posix_only
def test_unloading_in_mid_match_is_clean_and_reloading_finds_the_result(dock, grid):
    canvas = iface.mapCanvas()
    click(dock.review_tab.tools["pin"])
    tool = canvas.mapTool()
    process_id = start_and_reach_the_engine(dock)

    assert qgis.utils.unloadPlugin("streetmatch")
    assert canvas.mapTool() is not tool
    pause()

    assert not is_running(process_id)
    assert iface.mainWindow().findChild(QDockWidget, "StreetMatchDock") is None
    assert QgsApplication.processingRegistry().providerById("streetmatch") is None
    reloaded = start_plugin()
    assert finish(reloaded) is None
    assert reloaded.workspace.review.table.trip_ids == ["a", "b"]


@pytest.mark.parametrize("stage", ["Reading the layers", "Reading the trips"])
def test_cancelling_before_or_after_the_engines_part_adds_no_layers(dock, stage):
    from streetmatch.ui.folders import in_profile

    grid_streets(), grid_points()

    def cancel_there(done, text):
        if text == stage:
            QTimer.singleShot(0, dock.cancel.click)

    dock.runner.progressed.connect(cancel_there)
    assert try_match(dock) is None
    dock.runner.progressed.disconnect(cancel_there)

    assert dock.banner.label.text() == "Cancelled."
    assert len(QgsProject.instance().mapLayers()) == 2
    assert not list(in_profile("scratch").iterdir())
    assert streets_of(match(dock), "a") == row_of_streets(1)


def test_removing_a_result_while_it_is_corrected_keeps_its_file_whole(dock, grid):
    click(dock.review_tab.verify)
    QgsProject.instance().removeMapLayer(grid.layers.routes)
    assert finish(dock) is None
    assert dock.workspace.review is None

    dock.workspace.open(grid.layers.path)
    assert finish(dock) is None
    table = dock.workspace.review.table
    assert dict(zip(table.trip_ids, table.values("verified"), strict=True)) == {"a": 1, "b": 0}


def test_the_dock_and_processing_match_at_the_same_time(dock, tmp_path):
    streets, ours, theirs = grid_streets(), grid_points("a"), grid_points("b", "c")
    output = str(tmp_path / "routes.gpkg")
    parameters = {"STREETS": streets.id(), "POINTS": theirs.id(), "MATCHER": 2, "ROUTES": output}
    task = in_background("streetmatch:match", parameters)

    assert match(dock, streets, ours).table.trip_ids == ["a"]
    wait_until(lambda: task.outcomes)
    assert QgsVectorLayer(output).uniqueValues(1) == {"b", "c"}


@linux_only
def test_unloading_ends_a_processing_run_and_its_engine(dock, tmp_path):
    def children():
        listed = Path("/proc/self/task").glob("*/children")
        return {child for file in listed for child in file.read_text().split()}

    output, others = tmp_path / "routes.gpkg", children()
    parameters = {"STREETS": grid_streets().id(), "POINTS": grid_points().id()}
    task = in_background("streetmatch:match", {**parameters, "ROUTES": str(output)})
    wait_until(lambda: task.feedback.progress() >= 20)

    assert qgis.utils.unloadPlugin("streetmatch")

    wait_until(lambda: task.outcomes)
    assert task.outcomes == [False]
    assert children() <= others
    assert not output.exists()


@contextmanager
def full_disk(process_id, room):
    """No file of that process can grow beyond `room` bytes."""
    import resource

    usual = resource.prlimit(process_id, resource.RLIMIT_FSIZE)
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(process_id, resource.RLIMIT_FSIZE, usual)


@linux_only
def test_a_full_disk_is_named_and_loses_nothing(dock, grid, tmp_path):
    from streetmatch.ui.folders import in_profile

    earlier = tmp_path / "earlier.gpkg"
    earlier.write_text("an earlier result")
    with full_disk(dock.engine.process_id, 20_000):
        click(dock.review_tab.verify)
        assert "cannot be changed" in finish(dock)
        dock.workspace.save(grid, earlier)
        assert "cannot be copied" in finish(dock)
        assert "cannot be written" in try_match(dock)
    with full_disk(os.getpid(), 20_000):
        assert "the disk has room" in try_match(dock)

    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_text() == "an earlier result"
    assert not list(in_profile("scratch").iterdir())
    press(dock, open_tab(dock, dock.review_tab).verify)
    assert grid.table.values("verified").tolist() == [1, 0]


def test_an_output_that_cannot_be_written_is_named(dock, grid, tmp_path):
    # A file in the place of the folder stops root too, which permissions would not.
    (blocked := tmp_path / "blocked").touch()
    dock.workspace.save(grid, blocked / "routes.gpkg")
    assert "cannot be written" in finish(dock)
    assert grid.layers.path.exists()

    layers = {"STREETS": dock.match_tab.streets.currentLayer(), "POINTS": grid_points()}
    with pytest.raises(QgsProcessingException, match="blocked"):
        processing.run("streetmatch:match", {**layers, "MATCHER": 2, "ROUTES": f"{blocked}/r.gpkg"})


def test_processing_does_not_write_over_an_input(dock, tmp_path):
    path = tmp_path / "fixes.gpkg"
    points, before = saved_as(grid_points(), path), path.read_bytes()
    for source, output in (
        (str(path), "ROUTES"),
        (QgsProcessingFeatureSourceDefinition(points.id(), featureLimit=5), "RESULT"),
    ):
        parameters = {"STREETS": grid_streets(), "POINTS": source, "ROUTES": "memory:"}
        with pytest.raises(QgsProcessingException, match="holds an input"):
            processing.run("streetmatch:match", {**parameters, output: str(path)})
    assert path.read_bytes() == before


def test_a_damaged_copy_of_the_streets_is_made_again(dock, tmp_path):
    from streetmatch.ui.folders import in_profile

    match(dock, saved_as(grid_streets(), tmp_path / "streets.gpkg"), grid_points())
    copies = set(in_profile("streets").iterdir())
    match(dock)
    assert set(in_profile("streets").iterdir()) == copies

    for copy in copies:
        copy.write_bytes(copy.read_bytes()[:5000])
    assert streets_of(match(dock), "a") == row_of_streets(1)


def test_a_damaged_model_is_named(dock, tmp_path):
    from streetmatch.models.about import BUNDLED

    model = tmp_path / "cut short.safetensors"
    model.write_bytes(BUNDLED.read_bytes()[:-1000])
    answer_file_dialog(model)
    pick(dock.match_tab.model, "Another file…")
    error = try_match(dock, grid_streets(), grid_points())
    assert str(model) in error
    assert "damaged" in error


def test_without_a_working_gpu_the_cpu_stands_in_and_the_dock_says_so(dock):
    pick(dock.match_tab.device, "GPU (CUDA)")
    review = match(dock, grid_streets(), grid_points())
    if dock.engine.status.startswith("CUDA"):
        pytest.skip("this machine's GPU works")
    assert dock.banner.level == "warning"
    assert "ran on the CPU" in dock.banner.label.text()
    assert streets_of(review, "a", "transformer") == row_of_streets(1)


def test_paths_may_hold_spaces_and_any_letters_and_inputs_are_never_changed(dock, tmp_path):
    (folder := tmp_path / "Über 道路 & d'été #1").mkdir()
    streets = saved_as(grid_streets(), folder / "gåde [1].shp")
    points = saved_as(grid_points(), folder / "точки.gpkg")
    before = {path: path.read_bytes() for path in folder.iterdir()}

    review = match(dock, streets, points)
    assert save_result(dock, folder / "résultat 1.gpkg") is None
    review.select([0])
    press(dock, open_tab(dock, dock.review_tab).verify)

    assert streets_of(review, "a") == row_of_streets(1)
    assert {path: path.read_bytes() for path in before} == before
