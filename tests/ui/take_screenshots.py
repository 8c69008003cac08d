"""Redo the pictures in docs/images: `python3 dev.py script tests/ui/take_screenshots.py`."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from driving import (
    LEFT,
    PLAIN,
    click,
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
from qgis.PyQt.QtCore import QRect, Qt
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface

FOLDER = Path(os.environ.get("SCREENSHOTS", Path(__file__).parents[2] / "docs" / "images"))


def shoot(name, *widgets):
    iface.messageBar().clearWidgets()
    iface.statusBarIface().clearMessage()
    pause(300)
    wait_for_map()
    window, area = iface.mainWindow(), QRect()
    for widget in widgets or [window]:
        area |= QRect(widget.mapTo(window, widget.rect().topLeft()), widget.size())
    window.grab(area).save(str(FOLDER / f"{name}.png"))


dock, canvas = start_plugin(), iface.mapCanvas()
python = os.environ.pop("STREETMATCH_PYTHON")
dock.setup_page.override.hide()
dock.engine.stop()
dock.menu_button.menu().actions()[0].trigger()
shoot("setup", dock)
os.environ["STREETMATCH_PYTHON"] = python
dock.setup_page.left.emit()

click(dock.match_tab.sample_button)
review = match(dock)
iface.mainWindow().resizeDocks([dock], [480], Qt.Orientation.Horizontal)
pause(100)
review.view.zoom_to(review.layers.routes.extent(), margin=1.05)
shoot("dock")
iface.mainWindow().resizeDocks([dock], [380], Qt.Orientation.Horizontal)
open_tab(dock, dock.first_page)
shoot("match", dock)
dock.banner.hide()

tab = open_tab(dock, dock.review_tab)
click(tab.next)
shoot("review", canvas, dock)
click(tab.tools["via"])
_, stretch = review.stretch_on_show()
on_street = stretch.geometry().asMultiPolyline()[0]
middle = [(on_street[0][axis] + on_street[-1][axis]) / 2 for axis in (0, 1)]
QTest.mouseClick(canvas.viewport(), LEFT, PLAIN, pixel_on_map(middle, review.layers.routes))
assert finish(dock) is None
shoot("correct", canvas, dock)
click(tab.tools["via"])
click(tab.undo)
assert finish(dock) is None

review.select([])
review.view.zoom_to(review.layers.routes.extent(), margin=1.05)
pick(open_tab(dock, dock.overview_tab).on_map, "Mean GPS error")
assert finish(dock) is None
shoot("overview")

tab = open_tab(dock, dock.costs_tab)
click(tab.fit_button)
assert finish(dock) is None
dock.banner.hide()
click(tab.page.pick)
for share in (0.3, 0.72):
    corner = canvas.viewport().rect().bottomRight()
    QTest.mouseClick(canvas.viewport(), LEFT, PLAIN, corner * share)
assert finish(dock) is None
shoot("costs")

click(open_tab(dock, dock.first_page).currentWidget().train_button)
dialog = dock.training_dialog
pick(dialog.form.labels, "Simulated trips")
pick(dialog.form.architecture, "Seq2seq (the paper's transformer)")
pick(dialog.form.model_size, "Tiny")
dialog.form.minutes.setValue(1.5)
dialog.form.name.setText("Sample district")
click(dialog.start)
wait_until(dialog.resuming.isVisible)
pause(300)
dialog.grab().save(str(FOLDER / "training.png"))
dock.engine.stop()
