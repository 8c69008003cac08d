"""Drive QGIS and the dock as a user does, and make small layers to do it with."""

import time
from types import SimpleNamespace

import qgis.utils
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QFileDialog, QLineEdit
from qgis.utils import iface

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
CRS = "EPSG:32618"
EAST, NORTH, BLOCK, SIDE = 585_000, 4_510_000, 100, 7


def start_plugin():
    if "streetmatch" not in qgis.utils.active_plugins:
        assert qgis.utils.loadPlugin("streetmatch") and qgis.utils.startPlugin("streetmatch")
    dock = qgis.utils.plugins["streetmatch"].dock
    dock.setUserVisible(True)
    pause()
    return dock


def pause(milliseconds=20):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_until(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        pause(5)


def finish(dock, seconds=400):
    """Wait for the dock's job. Returns its error, if it ended in one."""
    wait_until(lambda: not dock.runner.busy, seconds)
    failed = dock.banner.isVisible() and dock.banner.level == "error"
    return dock.banner.label.text() if failed else None


def wait_for_map():
    pause(30)
    wait_until(lambda: not iface.mapCanvas().isDrawing())


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, LEFT, PLAIN, QPoint(8, widget.height() // 2))


def press(dock, widget):
    """Click, and wait for the job that this starts to succeed."""
    click(widget)
    assert finish(dock) is None


def pick(combo, text):
    assert combo.findText(text) >= 0, text
    combo.setCurrentIndex(combo.findText(text))
    combo.activated.emit(combo.currentIndex())


def open_tab(dock, tab):
    dock.tabs.setCurrentWidget(tab)
    pause()
    return tab


def try_match(dock, streets=None, points=None):
    open_tab(dock, dock.first_page)
    for box, layer in ((dock.match_tab.streets, streets), (dock.match_tab.points, points)):
        if layer is not None:
            box.setLayer(layer)
    click(dock.match_tab.match_button)
    return finish(dock)


def match(dock, streets=None, points=None):
    assert try_match(dock, streets, points) is None
    return dock.workspace.review


def match_sample(dock, reference=True, sparse=False):
    """With `sparse` fixes, the matchers are sure to disagree here and there."""
    click(open_tab(dock, dock.first_page).currentWidget().sample_button)
    if sparse:
        dock.match_tab.points.currentLayer().setSubsetString("fid % 3 = 0")
    if not reference:
        dock.match_tab.reference.setLayer(None)
    return match(dock)


def click_line(dock, line, modifier=PLAIN):
    view = open_tab(dock, dock.trips_tab).view
    index = view.model().index(line, 0)
    view.scrollTo(index)
    QTest.mouseClick(view.viewport(), LEFT, modifier, view.visualRect(index).center())


def answer_file_dialog(path):
    """Type into the file dialog that is about to open."""

    def answer():
        dialog = QApplication.activeModalWidget()
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    QTimer.singleShot(50, answer)


def save_result(dock, path):
    answer_file_dialog(path)
    click(dock.result_bar.save)
    return finish(dock)


def in_background(algorithm_id, parameters):
    """Start an algorithm as its dialog does. `outcomes` gets whether it succeeded."""
    run = SimpleNamespace(context=QgsProcessingContext(), feedback=QgsProcessingFeedback())
    run.context.setProject(QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().algorithmById(algorithm_id)
    run.task = QgsProcessingAlgRunnerTask(algorithm, parameters, run.context, run.feedback)
    run.outcomes = []
    run.task.executed.connect(lambda succeeded, _: run.outcomes.append(succeeded))
    QgsApplication.taskManager().addTask(run.task)
    return run


def hover(viewport, position):
    event = QMouseEvent(
        QEvent.Type.MouseMove,
        QPointF(position),
        QPointF(viewport.mapToGlobal(position)),
        Qt.MouseButton.NoButton,
        Qt.MouseButton.NoButton,
        PLAIN,
    )
    pause(20)  # pyqtgraph drops moves that come too soon after another.
    QApplication.sendEvent(viewport, event)


def pixel_on_map(place, layer):
    settings = iface.mapCanvas().mapSettings()
    on_map = settings.layerToMapCoordinates(layer, QgsPointXY(*place))
    return settings.mapToPixel().transform(on_map).toQPointF().toPoint()


def pixel_on_plot(frame, x):
    box = frame.plots[0].getViewBox()
    return frame.mapFromScene(box.mapViewToScene(QPointF(x, box.viewRect().center().y())))


def add_layer(address, name, rows):
    """A memory layer from (WKT or None, value...) rows."""
    layer = QgsVectorLayer(address, name, "memory")
    layer.dataProvider().addFeatures([feature(layer, *row) for row in rows])
    layer.updateExtents()
    return QgsProject.instance().addMapLayer(layer)


def saved_as(layer, path):
    """The layer, written to a file and added to the project from there."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    options.fileEncoding = "UTF-8"
    context = QgsProject.instance().transformContext()
    QgsVectorFileWriter.writeAsVectorFormatV3(layer, str(path), context, options)
    return QgsProject.instance().addMapLayer(QgsVectorLayer(str(path), path.stem))


def feature(layer, wkt, *values):
    made = QgsFeature(layer.fields())
    made.setAttributes(list(values))
    if wkt:
        made.setGeometry(QgsGeometry.fromWkt(wkt))
    return made


def place(across, up):
    """A place on the grid, in blocks."""
    return EAST + across * BLOCK, NORTH + up * BLOCK


def wkt(kind, *corners):
    return f"{kind} ({', '.join('{} {}'.format(*place(*corner)) for corner in corners)})"


def grid_streets():
    """Street e2-3 runs east from corner (2, 3), and n2-3 north from it."""
    rows = [
        (wkt("LINESTRING", (x, y), (x + dx, y + dy)), f"{way}{x}-{y}", f"{name} Street")
        for x in range(SIDE)
        for y in range(SIDE)
        for way, dx, dy, name in (("e", 1, 0, f"Row {y}"), ("n", 0, 1, f"Column {x}"))
        if x + dx < SIDE and y + dy < SIDE
    ]
    return add_layer(f"LineString?crs={CRS}&field=id:string&field=name:string", "Grid", rows)


def fixes_along(trip_id, up):
    """A drive east along one row: a fix in the middle of each block, every 30 s, 3 m off."""
    return [
        (
            wkt("POINT", (x + 0.5, up + 0.03)),
            trip_id,
            f"2024-05-01T08:{x // 2:02}:{x % 2 * 30:02}",
            "bus",
        )
        for x in range(SIDE - 1)
    ]


def grid_points(*trip_ids):
    """The first trip drives along row 1, the second along row 2, and so on."""
    rows = [row for up, trip in enumerate(trip_ids or "ab", 1) for row in fixes_along(trip, up)]
    columns = "field=trip_id:string&field=time:datetime&field=vehicle:string"
    return add_layer(f"Point?crs={CRS}&{columns}", "Fixes", rows)


def row_of_streets(up):
    return [f"e{x}-{up}" for x in range(SIDE - 1)]


def streets_of(review, trip_id, matcher="hmm"):
    rows = review.reader.rows("segments", ["matcher", "segment_id"], trip_id)
    return [street for by, street in rows if by == matcher]


def column_of(layer, name):
    return [row[name] for row in layer.getFeatures()]
