"""The table of trips, whose selection is the map's."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import QItemSelectionModel, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QVBoxLayout

from ..jobs import InThread, Job, Stage
from ..results.trip_table import Column, TripTable
from ..results.workspace import Workspace
from . import file_dialogs
from .result_tab import ResultTab
from .trip_model import SummaryModel, TripModel
from .widgets import choice, column, icon_button, row

_LOW_CONFIDENCE = 0.9
_FILTERS = {
    "All trips": lambda table: np.ones(len(table.trip_ids), bool),
    "Routes differ": lambda table: table.values("apart_m") > 0,
    f"Confidence under {_LOW_CONFIDENCE}": lambda table: (
        ~(table.of_each_matcher("confidence") >= _LOW_CONFIDENCE).all(axis=0)
    ),
    "With breaks": lambda table: (table.of_each_matcher("breaks") > 0).any(axis=0),
    "Corrected": lambda table: table.values("corrections") > 0,
    "Verified": lambda table: table.values("verified") > 0,
    "Not verified": lambda table: table.values("verified") == 0,
}
_SELECTED, _MOST_MARKED = "Selected", 1000
_MARGIN_PX, _ARROW_PX = 10, 36


class TripsTab(ResultTab):
    trip_opened = pyqtSignal()
    exported = pyqtSignal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model = TripModel()
        self.search = QgsFilterLineEdit()
        self.search.setShowSearchIcon(True)
        self.search.setPlaceholderText("Trip id")
        self.filter = choice({name: name for name in [*_FILTERS, _SELECTED]})
        self.export = icon_button("mActionSharingExport.svg", "Export to CSV", self._export)
        self.view, self.summary = _table(self.model), _table(SummaryModel(self.model))
        self._sorted_by: Column | None = None
        self._syncing = False
        self._set_up_views()
        tables = QVBoxLayout()
        tables.setSpacing(0)
        tables.addWidget(self.view)
        # With room for the upper table's scroll bar, the columns line up.
        tables.addLayout(beneath := row(self.summary))
        beneath.setContentsMargins(0, 0, self.view.verticalScrollBar().sizeHint().width(), 0)
        column(self, row(self.search, self.filter, self.export), tables)

        self.search.textChanged.connect(self._arrange)
        self.filter.currentIndexChanged.connect(self._arrange)
        self.view.horizontalHeader().sortIndicatorChanged.connect(self._sort)
        self.view.selectionModel().selectionChanged.connect(self._select_on_map)
        self.view.clicked.connect(self._zoom)
        self.view.activated.connect(self.trip_opened)

    def show_review(self) -> None:
        self.model.set_table(self.review.table if self.review else TripTable([], []))
        self.search.clear()
        self.filter.setCurrentIndex(0)
        self.show_figures()

    def show_figures(self) -> None:
        self._arrange()
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Qt would leave room for the sorting arrow in every heading, and show fewer columns."""
        header, bold = self.view.horizontalHeader(), self.summary.sizeHintForColumn
        for section in range(self.model.columnCount()):
            heading = self.model.headerData(section, Qt.Orientation.Horizontal)
            margin = _ARROW_PX if section == header.sortIndicatorSection() else _MARGIN_PX
            widest = max(header.fontMetrics().size(0, heading).width() + margin, bold(section))
            if section == 0:
                widest = max(widest, min(self.view.sizeHintForColumn(0), 130))
            header.resizeSection(section, widest)
            self.summary.setColumnWidth(section, widest)

    def show_selection(self) -> None:
        if self.review is None or self._syncing:
            return
        selected, is_listed = self.review.selected, self.filter.currentData() == _SELECTED
        if is_listed and len(selected) <= 1:
            self.filter.setCurrentIndex(0)
        elif is_listed:
            self._arrange()
        elif _MOST_MARKED < len(selected) < len(self.review.table.trip_ids):
            # Qt is slow to mark thousands of scattered lines, and nobody could find them.
            self.filter.setCurrentText(_SELECTED)
        else:
            self._mark_selection()

    def _mark_selection(self) -> None:
        if self.review is None or self._syncing:
            return
        selection = self.model.selection_of(self.review.selected)
        self._syncing = True
        self.view.selectionModel().select(
            selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
        )
        if not selection.isEmpty():
            first = self.model.index(selection[0].top(), max(self.view.columnAt(0), 0))
            self.view.selectionModel().setCurrentIndex(
                first, QItemSelectionModel.SelectionFlag.NoUpdate
            )
        self._syncing = False

    def _set_up_views(self) -> None:
        view, summary, header = self.view, self.summary, self.view.horizontalHeader()
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setAlternatingRowColors(True)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        summary.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        header.setSectionsClickable(True)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.setResizeContentsPrecision(50)
        # A header that shares the selection checks every selected row each time it is painted.
        header.setSelectionModel(QItemSelectionModel(self.model, header))
        header.sectionResized.connect(
            lambda section, _, width: summary.setColumnWidth(section, width)
        )
        summary.horizontalHeader().hide()
        summary.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        summary.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        summary.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        bar = summary.horizontalScrollBar()
        summary.setFixedHeight(summary.rowHeight(0) + bar.sizeHint().height() + 4)
        bar.valueChanged.connect(view.horizontalScrollBar().setValue)
        view.horizontalScrollBar().valueChanged.connect(bar.setValue)

    def _sort(self, section: int) -> None:
        self._sorted_by = self.model.columns[section - 1] if section > 0 else None
        self.show_figures()

    def _arrange(self) -> None:
        table, name = self.model.table, self.filter.currentData()
        if name == _SELECTED or self.review is None:
            kept = np.isin(
                np.arange(len(table.trip_ids)), self.review.selected if self.review else []
            )
        else:
            kept = _FILTERS[name](table)
        header = self.view.horizontalHeader()
        order = header.sortIndicatorOrder()
        scrolled = self.view.verticalScrollBar().value()
        self.model.arrange(
            self.search.text(), kept, self._sorted_by, order == Qt.SortOrder.DescendingOrder
        )
        # Columns come and go as trips are verified, so the arrow follows its column.
        keys = [column.key for column in self.model.columns]
        by = self._sorted_by and self._sorted_by.key
        header.blockSignals(True)
        header.setSortIndicator(keys.index(by) + 1 if by in keys else 0, order)
        header.blockSignals(False)
        self.view.verticalScrollBar().setValue(scrolled)
        self._mark_selection()

    def _select_on_map(self) -> None:
        if self.review is not None and not self._syncing:
            self._syncing = True
            self.review.select(
                self.model.rows_in(self.view.selectionModel().selection()), zoom=True
            )
            self._syncing = False

    def _zoom(self) -> None:
        if self.review is not None and self.review.trip is not None:
            self.review.view.zoom_to(self.review.trip.extent)

    def _export(self) -> None:
        if path := file_dialogs.save_path(self, "Export the trips listed", "trips.csv"):
            self.workspace.runner.start(self._write(path))

    def _write(self, path: Path) -> Job:
        yield Stage("Exporting the trips", 0, 1)
        yield InThread(partial(self.model.table.write_csv, path, self.model.rows))
        self.exported.emit(path)


def _table(model: TripModel | SummaryModel) -> QTableView:
    view = QTableView()
    view.setModel(model)
    model.setParent(view)
    view.setWordWrap(False)
    view.setTabKeyNavigation(False)
    view.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    lines = view.verticalHeader()
    lines.hide()
    lines.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
    lines.setDefaultSectionSize(view.fontMetrics().height() + 6)
    return view
