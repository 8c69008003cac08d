"""Time the dock: `python3 dev.py script tests/ui/benchmark_dock.py`."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

import numpy as np
from driving import (
    LEFT,
    PLAIN,
    click,
    click_line,
    finish,
    match,
    open_tab,
    pause,
    pick,
    pixel_on_map,
    start_plugin,
    wait_for_map,
    wait_until,
)
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface

# Trips of 20 successive fixes, cut from the sample's at random.
MAKE_TRIPS = """
import sys, geopandas, numpy
sample, output, trips = sys.argv[1], sys.argv[2], int(sys.argv[3])
fixes = geopandas.read_file(sample, layer="points").sort_values(["trip_id", "time"])
starts = numpy.flatnonzero(fixes.trip_id == fixes.trip_id.shift(-19))
rows = numpy.random.default_rng(0).choice(starts, trips)[:, None] + numpy.arange(20)
cut = fixes.iloc[rows.ravel()].assign(trip_id=numpy.arange(trips).repeat(20))
cut.to_file(output, use_arrow=True)
"""


def clocks():
    """The time, and the CPU time of the window's thread, which a busy machine does not stretch."""
    return time.perf_counter(), time.thread_time()


@contextmanager
def timed(what):
    """Print how long the block takes, and the longest that the window went unanswered in it."""
    ticks, timer = [clocks()], QTimer(interval=5)
    timer.timeout.connect(lambda: ticks.append(clocks()))
    timer.start()
    yield
    iface.mainWindow().repaint()
    ticks.append(clocks())
    timer.stop()
    freeze, of_cpu = 1000 * np.diff(ticks, axis=0).max(axis=0)
    took = f"{what:<52} {ticks[-1][0] - ticks[0][0]:7.3f} s"
    print(f"{took}   longest freeze {freeze:4.0f} ms ({of_cpu:.0f} ms of CPU)", flush=True)


def made_trips(count):
    from streetmatch.ui.engine.location import child_variables
    from streetmatch.ui.folders import SAMPLE

    path = Path(QgsApplication.qgisSettingsDirPath()) / f"trips-{count}.gpkg"
    variables = dict(item.split("=", 1) for item in child_variables().toStringList())
    command = [os.environ["STREETMATCH_PYTHON"], "-c", MAKE_TRIPS, SAMPLE, path, str(count)]
    subprocess.run(command, env=variables, check=True)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(path), path.stem))
    QgsProject.instance().layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)
    return layer


def time_corrections(dock, review, count=5):
    """From the click to the new route, with only that trip on the map."""
    seconds = []
    for line in range(count):
        click_line(dock, line)
        review.show_alone(True)
        tool = open_tab(dock, dock.review_tab).tools["ignore"]
        if not tool.isChecked():
            click(tool)
        wait_for_map()
        at = pixel_on_map(review.trip.places[count + 3], review.layers.routes)
        before = len(review.trip.edits.corrections)
        started = time.perf_counter()
        QTest.mouseClick(iface.mapCanvas().viewport(), LEFT, PLAIN, at)
        wait_until(
            lambda before=before: (
                not dock.runner.busy or len(review.trip.edits.corrections) > before
            )
        )
        seconds.append(time.perf_counter() - started)
        assert finish(dock) is None and len(review.trip.edits.corrections) > before
    what = f"One correction among {len(review.table.trip_ids):,} trips, median of {count}"
    print(f"{what:<52} {statistics.median(seconds):7.3f} s   slowest {max(seconds):.3f} s")
    click(tool)


dock = start_plugin()
click(dock.match_tab.sample_button)
dock.match_tab.reference.setLayer(None)
dock.match_tab.keep_edits.setChecked(False)
few = made_trips(20)
wait_for_map()
wait_until(lambda: dock.engine.description)  # It compiles, as set-up would have.
dock.engine.stop()
for what in ("engine not running", "warm", "warm", "warm"):
    with timed(f"Match to routes drawn, 20 trips, {what}"):
        review = match(dock, points=few)
        wait_for_map()
time_corrections(dock, review)

many = made_trips(int(os.environ.get("TRIPS", 50_000)))
with timed(f"Match to table, {many.featureCount():,} points"):
    review = match(dock, points=many)
with timed("Drawing all the routes"):
    wait_for_map()
tab = dock.trips_tab
for what, action in {
    "Sorting the table": lambda: tab.view.sortByColumn(2, Qt.SortOrder.DescendingOrder),
    "Filtering it by kind": lambda: pick(tab.filter, "Routes differ"),
    "Filtering it by id": lambda: tab.search.setText("7"),
    "Clearing the filters": lambda: (tab.search.clear(), pick(tab.filter, "All trips")),
    "Scrolling to its end": tab.view.scrollToBottom,
    "Selecting every trip": tab.view.selectAll,
    "Selecting every tenth route on the map": lambda: review.layers.routes.selectByIds(
        list(range(1, review.layers.routes.featureCount(), 10))
    ),
    "Clicking a trip": lambda: click_line(dock, 9),
    "Opening the overview": lambda: open_tab(dock, dock.overview_tab),
    "Opening the review": lambda: open_tab(dock, dock.review_tab),
    "Next disagreement": dock.review_tab.next.click,
    "Next disagreement again": dock.review_tab.next.click,
}.items():
    with timed(what):
        action()
        pause(1)
tab.view.sortByColumn(0, Qt.SortOrder.AscendingOrder)
time_corrections(dock, review)
with timed("Street summaries"):
    pick(open_tab(dock, dock.overview_tab).on_map, "Mean GPS error")
    assert finish(dock) is None
pick(dock.overview_tab.on_map, "Routes")
print("With street summaries to keep up to date:")
time_corrections(dock, review, count=3)
dock.engine.stop()
