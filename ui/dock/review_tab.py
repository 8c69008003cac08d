"""One trip: stepping through disagreements, its plots, and correcting it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qgis.core import QgsPointXY
from qgis.PyQt.QtWidgets import QCheckBox, QMenu, QWidget

from ..results import matchers
from ..results.correction_tool import HINTS, CorrectionTool
from ..results.trip import Trip
from ..results.workspace import Workspace
from .result_tab import ResultTab
from .widgets import OneLine, PlotHolder, button, column, icon_button, label, legend, row

_TOOLS = {"pin": "Pin fix", "via": "Via point", "ignore": "Ignore fix"}


class ReviewTab(ResultTab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.tool = CorrectionTool(workspace)
        self.previous = button("Previous", partial(self._step, False), "A larger disagreement")
        self.next = button("Next", partial(self._step, True), "A smaller disagreement")
        self.position, self.stretch = label(), label()
        self.title, self.readout = OneLine(), OneLine()
        self.title.setStyleSheet("font-weight: bold")
        self.alone = QCheckBox("Only this trip")
        self.holder = PlotHolder(workspace.runner, self._make_plot)
        self.legend = label()
        self.tools = {k: button(t, partial(self._use, k), HINTS[k]) for k, t in _TOOLS.items()}
        for tool in self.tools.values():
            tool.setCheckable(True)
            # QGIS's dark themes draw a pressed button like any other.
            tool.setStyleSheet("QPushButton:checked { background: #0072b2; color: white }")
        self.hint = label()
        self.undo = icon_button("mActionUndo.svg", "Undo", partial(self._replay, workspace.undo))
        self.redo = icon_button("mActionRedo.svg", "Redo", partial(self._replay, workspace.redo))
        clear = partial(self._edit, corrections=())
        self.clear = button("Clear", clear, "Remove this trip's corrections")
        self.verify = button("Verify", self._verify, "A verified route is the trip's reference")
        self.verify_menu = QMenu(self)
        self.nothing = label("Select one trip in the table or on the map, or press Next.")
        self._lay_out()

        self.alone.clicked.connect(self._show_alone)
        self.holder.ready.connect(self._draw)
        self.tool.hinted.connect(self.hint.setText)
        self.tool.deactivated.connect(self._tool_left)
        workspace.runner.busy_changed.connect(self._enable)
        workspace.view.canvas.xyCoordinates.connect(self._hover_map)

    @property
    def trip(self) -> Trip | None:
        return self.review.trip if self.review else None

    def release_map(self) -> None:
        self.workspace.view.canvas.unsetMapTool(self.tool)
        self.workspace.view.canvas.xyCoordinates.disconnect(self._hover_map)

    def show_selection(self) -> None:
        trip = self.trip
        self.details.setVisible(trip is not None)
        self.nothing.setVisible(trip is None)
        self._show_stretch()
        self._enable()
        self._draw()
        if self.review is None or trip is None:
            self.workspace.view.canvas.unsetMapTool(self.tool)
            return
        count = len(trip.edits.corrections)
        notes = [f"{count} correction{'s' * (count > 1)}"] * bool(count)
        notes += ["verified"] * bool(trip.edits.verified)
        self.title.say(", ".join([f"Trip {trip.id}", *notes]))
        self.alone.setChecked(self.review.alone)
        self.verify.setText("Unverify" if trip.edits.verified else "Verify")
        legend(self.legend, list(trip.routes))
        if self.tool.isActive():
            self.tool.drop()

    def _lay_out(self) -> None:
        self.details = QWidget()
        column(
            self.details,
            row(self.title, self.alone),
            self.holder,
            row(self.readout, self.legend),
            row(*self.tools.values()),
            self.hint,
            row(self.undo, self.redo, self.clear, None, self.verify),
            margin=0,
        )
        self.hint.hide()
        steps = row(self.position, self.previous, self.next)
        steps.setStretch(0, 1)
        layout = column(self, steps, self.stretch, self.nothing, self.details, None)
        layout.setStretchFactor(self.details, 1)

    def _show_stretch(self) -> None:
        if self.review is None:
            return
        table, shown = self.review.table, self.review.stretch_on_show()
        count = sum(map(len, table.disagreements.values()))
        self.previous.setEnabled(count > 0)
        self.next.setEnabled(count > 0)
        self.stretch.setVisible(shown is not None)
        if shown is None:
            none = "The routes agree" if len(table.matchers) > 1 else "One matcher only"
            self.position.setText(f"{count:,} disagreement{'s' * (count > 1)}" if count else none)
            return
        rank, stretch = shown
        self.position.setText(f"Disagreement {rank:,} of {count:,}")
        ways = map(partial(_way, stretch), table.matchers, ("model", "hmm"))
        self.stretch.setText("\n".join(ways))

    def _enable(self) -> None:
        if self.review is None or self.trip is None:
            return
        idle, edits = not self.workspace.runner.busy, self.trip.edits
        self.undo.setEnabled(idle and bool(self.review.done))
        self.redo.setEnabled(idle and bool(self.review.undone))
        self.clear.setEnabled(idle and bool(edits.corrections))
        self.verify.setEnabled(idle and bool(edits.verified or any(self.trip.routes.values())))

    def _step(self, forward: bool) -> None:
        if self.review is not None:
            self.review.step(forward)

    def _show_alone(self, alone: bool) -> None:
        if self.review is not None:
            self.review.show_alone(alone)

    def _use(self, kind: str) -> None:
        if not self.tools[kind].isChecked():
            self.workspace.view.canvas.unsetMapTool(self.tool)
            return
        self.tool.use(kind)
        self.hint.show()
        for name, tool in self.tools.items():
            tool.setChecked(name == kind)

    def _tool_left(self) -> None:
        self.hint.hide()
        for tool in self.tools.values():
            tool.setChecked(False)

    def _replay(self, action: Any) -> None:
        action(self.review)

    def _edit(self, **changes: Any) -> None:
        if self.review is not None and self.trip is not None:
            self.workspace.edit(self.review, replace(self.trip.edits, **changes))

    def _verify(self) -> None:
        """Where the matchers take different streets, the user says whose route is right."""
        if self.trip is None:
            return
        routes = {matcher: route for matcher, route in self.trip.routes.items() if route}
        ways = {tuple((s["segment_id"], s["forward"]) for s in route) for route in routes.values()}
        if self.trip.edits.verified:
            self._edit(verified=())
        elif len(ways) == 1:
            self._edit(verified=next(iter(routes.values())))
        else:
            self.verify_menu.clear()
            for matcher, route in routes.items():
                text = f"The {matchers.title(matcher)} route is right"
                self.verify_menu.addAction(text, partial(self._edit, verified=route))
            self.verify_menu.popup(self.verify.mapToGlobal(self.verify.rect().bottomLeft()))

    def _make_plot(self) -> QWidget:
        from ..plots.trip_plot import TripPlot

        plot = TripPlot()
        plot.hovered.connect(lambda x: self._mark(self._fix_at(x)))
        plot.clicked.connect(self._centre)
        return plot

    def _draw(self) -> None:
        self.readout.say("")
        if self.holder.plot is not None:
            self.holder.plot.draw(self.trip)

    def _fix_at(self, x: float | None) -> int | None:
        if x is None or self.trip is None or not len(self.trip.places):
            return None
        return int(np.clip(round(x) - 1, 0, len(self.trip.places) - 1))

    def _hover_map(self, on_map: QgsPointXY) -> None:
        if self.trip is not None and self.isVisible():
            self._mark(self.trip.nearest_fix(*self.workspace.view.place_of(on_map)))

    def _mark(self, fix: int | None) -> None:
        if self.holder.plot is not None:
            self.holder.plot.mark(fix)
        if fix is None or self.trip is None:
            self.workspace.view.mark_place(None)
            self.readout.say("")
        else:
            self.workspace.view.mark_place(self.trip.places[fix])
            self.readout.say(f"Fix {fix + 1}: {self.trip.statuses[fix].replace('_', ' ')}")

    def _centre(self, x: float) -> None:
        if self.trip is not None and (fix := self._fix_at(x)) is not None:
            self.workspace.view.centre_on(self.trip.places[fix])


def _way(stretch: Any, matcher: str, side: str) -> str:
    length, streets = stretch[f"{side}_m"], stretch[f"{side}_streets"]
    way = f"{length:,.0f} m" + (f" on {streets}" if streets else "") if length else "nothing here"
    return f"{matchers.title(matcher)}: {way}"
