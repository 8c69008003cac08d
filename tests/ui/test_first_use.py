"""From the zip to a matched sample, in a QGIS that has no engine: `dev.py test --only install`."""

import importlib.util
import os
import time

import pytest
from driving import (
    LEFT,
    PLAIN,
    click,
    click_line,
    finish,
    match,
    match_sample,
    open_tab,
    pick,
    pixel_on_map,
    start_plugin,
    wait_until,
)
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface


def compiled_kernels():
    from streetmatch.ui.folders import in_profile

    return set(in_profile("compiled").rglob("*.nbc"))


@pytest.mark.install
def test_the_zip_reaches_a_matched_sample_through_its_own_buttons():
    import pyplugin_installer

    assert importlib.util.find_spec("pyqtgraph") is None
    pyplugin_installer.instance().installFromZipFile(os.environ["PLUGIN_ZIP"])
    dock = start_plugin()
    assert dock.setup_page.isVisible()

    click(dock.setup_page.start)
    wait_until(lambda: dock.progress.value() > 5 or not dock.runner.busy)
    click(dock.cancel)
    assert dock.setup_page.isVisible()
    assert dock.status.full_text == "Engine: not set up"

    started = time.monotonic()
    click(dock.setup_page.start)
    assert finish(dock, seconds=3000) is None
    print(f"Set up in {time.monotonic() - started:.0f} s")
    compiled = compiled_kernels()
    review = match_sample(dock)

    assert review.table.matchers == ["transformer", "hmm"]
    click_line(dock, 0)
    assert len(open_tab(dock, dock.review_tab).holder.plot.curves) == 6

    click(dock.review_tab.tools["ignore"])
    at = pixel_on_map(review.trip.places[3], review.layers.routes)
    QTest.mouseClick(iface.mapCanvas().viewport(), LEFT, PLAIN, at)
    assert finish(dock) is None and review.trip.edits.corrections
    pick(dock.match_tab.model, "Seq2seq for the sample")
    assert match(dock).table.matchers == ["seq2seq", "hmm"]
    assert compiled and compiled_kernels() == compiled
    dock.engine.stop()
