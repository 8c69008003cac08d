"""The trip table for Qt's views. Sorting and filtering are numpy's, so they stay instant."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QAbstractTableModel, QItemSelection, QModelIndex, Qt
from qgis.PyQt.QtGui import QFont

from ..results.trip_table import KINDS, Column, TripTable

_Role = Qt.ItemDataRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_NO_PARENT = QModelIndex()
_TIPS = {
    "apart_m": "The length of both routes where they part",
    "confidence": "How sure the matcher is of its route, from 0 to 1",
    "mismatch": "Length wrongly added plus length missed, over the true length; lower is better",
}


class TripModel(QAbstractTableModel):
    """`rows` holds the table's row for each line on show. Column 0 is the trip's id."""

    def __init__(self) -> None:
        super().__init__()
        self.table = TripTable([], [])
        self.columns: list[Column] = []
        self.rows = np.empty(0, int)

    def set_table(self, table: TripTable) -> None:
        self.beginResetModel()
        self.table, self.rows = table, np.empty(0, int)
        self.endResetModel()

    def arrange(self, search: str, kept: Any, by: Column | None, descending: bool) -> None:
        """Show the `kept` trips whose id contains `search`. Missing figures always come last."""
        kept = kept & (np.char.find(self.table.folded_ids, search.strip().casefold()) >= 0)
        rows = self.table.by_id[kept[self.table.by_id]]
        if by is not None:
            values = self.table.values(*by.key)[rows]
            rows = rows[np.argsort(-values if descending else values, kind="stable")]
        self.beginResetModel()
        self.columns = self.table.columns() if self.table.matchers else []
        self.rows = rows[::-1] if by is None and descending else rows
        self.endResetModel()

    def selection_of(self, rows: np.ndarray) -> QItemSelection:
        lines = np.flatnonzero(np.isin(self.rows, rows))
        selection = QItemSelection()
        firsts = lines[np.diff(lines, prepend=-2) > 1].tolist()
        lasts = lines[np.diff(lines, append=len(self.rows) + 1) > 1].tolist()
        for first, last in zip(firsts, lasts):
            selection.select(self.createIndex(first, 0), self.createIndex(last, len(self.columns)))
        return selection

    def rows_in(self, selection: QItemSelection) -> np.ndarray:
        chosen = np.zeros(len(self.rows), bool)
        for block in selection:
            chosen[block.top() : block.bottom() + 1] = True
        return self.rows[chosen]

    def rowCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.columns) + 1

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole and index.column():
            return _RIGHT
        if role != _Role.DisplayRole:
            return None
        row = self.rows[index.row()]
        if index.column() == 0:
            tick = "✓ " if self.table.values("verified")[row] == 1 else ""
            return f"{tick}{self.table.trip_ids[row]}"
        column = self.columns[index.column() - 1]
        return column.show(self.table.values(*column.key)[row])

    def headerData(self, section: int, side: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if side != Qt.Orientation.Horizontal or section > len(self.columns):
            return None
        if section == 0:
            return "Trip" if role == _Role.DisplayRole else None
        column = self.columns[section - 1]
        if role == _Role.ToolTipRole:
            kind = column.kind and f"{column.kind.capitalize()} is {KINDS[column.kind]}"
            return ". ".join(filter(None, (_TIPS.get(column.name), kind))) or None
        return "\n".join(column.heading) if role == _Role.DisplayRole else None


class SummaryModel(QAbstractTableModel):
    """One line that sums up the trips on show."""

    def __init__(self, trips: TripModel) -> None:
        super().__init__()
        self._trips = trips
        self._cells = [""]
        trips.modelReset.connect(self._sum_up)

    def rowCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 0 if parent.isValid() else 1

    def columnCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self._cells)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.FontRole:
            font = QFont()
            font.setBold(True)
            return font
        if role == _Role.TextAlignmentRole and index.column():
            return _RIGHT
        if role == _Role.ToolTipRole:
            return "Totals of the trips listed; means of confidence and metrics; pooled mismatch"
        return self._cells[index.column()] if role == _Role.DisplayRole else None

    def _sum_up(self) -> None:
        trips = self._trips
        self.beginResetModel()
        figures = [column.show(trips.table.summary(column, trips.rows)) for column in trips.columns]
        self._cells = [f"{len(trips.rows):,} trip{'s' * (len(trips.rows) != 1)}", *figures]
        self.endResetModel()
