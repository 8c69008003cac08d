"""These tests run inside the QGIS desktop application: `python3 dev.py test --only ui`."""

import sys
import traceback

import pytest
from driving import click_line, grid_points, grid_streets, match, open_tab, pause, start_plugin
from qgis.core import QgsCoordinateReferenceSystem, QgsProject
from qgis.utils import iface


@pytest.fixture(autouse=True)
def no_errors_in_slots(monkeypatch):
    """An exception in a Qt slot reaches no caller, but a user would see its traceback."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda *e: errors.extend(traceback.format_exception(*e)))
    yield
    pause()
    assert not errors, "".join(errors)


@pytest.fixture
def dock(no_errors_in_slots):
    """The dock in an empty project, with its first choices. Its engine stays warm."""
    dock = start_plugin()
    choices = dock.match_tab.record()
    yield dock
    QgsProject.instance().clear()
    iface.messageBar().clearWidgets()
    start_plugin().match_tab.restore(choices)


@pytest.fixture
def grid(dock):
    """Trips a and b matched on the grid, on a map in another CRS, with a on show."""
    review = match(dock, grid_streets(), grid_points())
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    click_line(dock, 0)
    open_tab(dock, dock.review_tab)
    return review
