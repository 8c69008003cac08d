"""All trips together: the metrics, their spread, and summaries for each street."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from qgis.PyQt.QtWidgets import QLabel, QWidget

from ..results import matchers
from ..results.layers import SUMMARY_LAYERS
from ..results.trip_table import KINDS, METRICS, Column
from ..results.workspace import Workspace
from .metrics_table import MetricsTable
from .result_tab import ResultTab
from .widgets import OneLine, PlotHolder, choice, column, label, legend, row

_MOST_ROUTES_MARKED = 100
_HINT = "Click a bar to select its trips."


class OverviewTab(ResultTab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.kind = choice({})
        self.meaning = label()
        self.totals = MetricsTable()
        self.figure = choice({})
        self.legend, self.readout = label(), OneLine()
        self.holder = PlotHolder(workspace.runner, self._make_plot)
        titles = {role: kind.title for role, kind in SUMMARY_LAYERS.items()}
        self.on_map = choice({"": "Routes", **titles})
        self._bar: int | None = None
        column(
            self,
            self.kind,
            self.meaning,
            self.totals,
            row(self.figure, self.legend),
            self.holder,
            self.readout,
            row(QLabel("Map shows"), self.on_map),
        )
        self.kind.activated.connect(self._show_kind)
        self.figure.activated.connect(self._draw)
        self.holder.ready.connect(self._draw)
        self.on_map.activated.connect(self._summarise)
        workspace.runner.busy_changed.connect(self.on_map.setDisabled)

    def show_review(self) -> None:
        self.kind.clear()
        self.figure.clear()
        super().show_review()

    def show_figures(self) -> None:
        if self.review is None:
            return
        table, chosen = self.review.table, self.kind.currentData()
        self.kind.clear()
        for kind in table.kinds():
            count = np.isfinite(table.values("acc1", table.matchers[0], kind)).sum()
            self.kind.addItem(
                f"{kind.capitalize()}: {count:,} of {len(table.trip_ids):,} trips", kind
            )
        self.kind.setCurrentIndex(max(self.kind.findData(chosen), 0))
        legend(self.legend, table.matchers)
        self._show_kind()

    def show_selection(self) -> None:
        if self.review is None:
            return
        self.on_map.setCurrentIndex(self.on_map.findData(self.review.layers.summary_shown() or ""))
        if self.holder.plot is not None:
            values = self.review.table.values(*self._columns(self.figure.currentData())[0].key)
            self.holder.plot.mark(values[self.review.selected[0]] if self.review.trip else np.nan)

    def _columns(self, name: str) -> list[Column]:
        kinds = ("", self.kind.currentData())
        columns = self.review.table.columns() if self.review else []
        return [column for column in columns if column.name == name and column.kind in kinds]

    def _show_kind(self) -> None:
        if self.review is None:
            return
        table, kind = self.review.table, self.kind.currentData()
        self.kind.setVisible(bool(kind))
        self.totals.setVisible(bool(kind))
        none = "Metrics need reference routes, verified routes, or both matchers."
        self.meaning.setText(f"{kind.capitalize()} is {KINDS[kind]}." if kind else none)
        totals: dict[str, dict[str, float]] = defaultdict(dict)
        for figure in (figure for name in METRICS for figure in self._columns(name)):
            totals[matchers.title(figure.matcher)][figure.name] = table.summary(figure)
        self.totals.fill(totals)

        chosen = self.figure.currentData()
        self.figure.clear()
        for name, title in METRICS.items() if kind else ():
            self.figure.addItem(f"{title} ({kind})", name)
        self.figure.addItem("Confidence", "confidence")
        self.figure.setCurrentIndex(max(self.figure.findData(chosen), 0))
        self._draw()

    def _make_plot(self) -> QWidget:
        from ..plots.distribution_plot import DistributionPlot

        plot = DistributionPlot()
        plot.hovered.connect(lambda x: self._hover(plot.bin_at(x)))
        plot.clicked.connect(lambda x: self._select(plot.bin_at(x)))
        return plot

    def _draw(self) -> None:
        if self.review is not None and self.holder.plot is not None:
            columns = self._columns(self.figure.currentData())
            values = {column.matcher: self.review.table.values(*column.key) for column in columns}
            self.holder.plot.draw(self.figure.currentText(), values)
            self.readout.say(_HINT)
            self.show_selection()

    def _hover(self, bar: int | None) -> None:
        if self.review is None or bar == self._bar:
            return
        self._bar = bar
        if bar is None:
            self.readout.say(_HINT)
            self.review.view.mark_lines([])
            return
        members, edges = self.holder.plot.members(bar), self.holder.plot.edges
        counts = zip(map(matchers.title, self.review.table.matchers), members.sum(axis=1))
        listed = ", ".join(f"{name} {count:,}" for name, count in counts)
        self.readout.say(f"{edges[bar]:.3g} to {edges[bar + 1]:.3g}: {listed}")
        rows = np.flatnonzero(members.any(axis=0))[:_MOST_ROUTES_MARKED]
        self.review.view.mark_lines(self.review.lines_of(rows))

    def _select(self, bar: int | None) -> None:
        if self.review is not None and bar is not None:
            self.review.select(np.flatnonzero(self.holder.plot.members(bar).any(axis=0)), zoom=True)

    def _summarise(self) -> None:
        if self.review is not None:
            self.workspace.summarise(self.review, self.on_map.currentData() or None)
