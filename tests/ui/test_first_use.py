"""From the zip to a matched sample, in a QGIS that has no engine: `dev.py test --only install`."""

import importlib.util
import os
import time

import pytest
from driving import click, click_line, finish, match_sample, open_tab, start_plugin, wait_until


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
    review = match_sample(dock)

    assert review.table.matchers == ["transformer", "hmm"]
    click_line(dock, 0)
    assert len(open_tab(dock, dock.review_tab).holder.plot.curves) == 6
