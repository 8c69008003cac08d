"""One fit: how well it predicts, and the routes that it gives."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QWidget

from ...core.costs import wording
from ..dock.widgets import OneLine, PlotHolder, button, choice, colour_key, column, label, row
from ..results.map_view import MapView
from ..results.styles import COST_ROUTE_COLOURS
from .fit_layer import FitLayer
from .fits import Fits
from .route_tool import RouteTool, draw_routes, remove_routes

FIT_COLOUR, BASELINE_COLOUR = "#0072b2", "#999999"
_HINT = "Each dot is a held-out trip."


class FitPage(QWidget):
    def __init__(self, fits: Fits, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._fits, self._canvas, self.view = fits, canvas, MapView(canvas)
        self._fit: FitLayer | None = None
        self._trips: list[list[Any]] = []
        self._places: list[tuple[float, float]] = []
        self.tool = RouteTool(self.view)
        self.coverage, self.error, self.legend, self.readout = label(), label(), label(), OneLine()
        self.holder = PlotHolder(fits.runner, self._make_plot)
        self.band = choice({})
        self.band.setToolTip("The time band on the map and in the routes")
        tip = "Click two places to see the cheapest route beside the shortest"
        self.pick = button("Compare routes", self._toggle_tool, tip)
        self.pick.setCheckable(True)
        self.pick.setStyleSheet("QPushButton:checked { background: #0072b2; color: white }")
        self.hint = OneLine()
        self.routes = {kind: label() for kind in COST_ROUTE_COLOURS}
        self.caution = label()
        column(
            self,
            self.coverage,
            self.error,
            self.legend,
            self.holder,
            self.readout,
            row(self.pick, self.hint, self.band),
            *self.routes.values(),
            self.caution,
            margin=0,
        )
        self.holder.ready.connect(self._draw)
        self.band.activated.connect(self._show_band)
        self.tool.hinted.connect(self.hint.say)
        self.tool.picked.connect(self._route)
        self.tool.deactivated.connect(self._tool_left)
        fits.routed.connect(self._show_routes)
        fits.runner.busy_changed.connect(self.band.setDisabled)

    def release_map(self) -> None:
        self._canvas.unsetMapTool(self.tool)
        self.view.close()

    def show_fit(self, fit: FitLayer | None) -> None:
        if fit is self._fit:
            return
        self._fit, self._places = fit, []
        self._canvas.unsetMapTool(self.tool)
        for text in (*self.routes.values(), self.caution):
            text.hide()
        if fit is None:
            return
        summary, self.view.crs = fit.summary, fit.layer.crs()
        self.coverage.setText(wording.coverage(summary))
        self.error.setText(wording.error(summary))
        baseline = wording.baseline_name(summary).capitalize()
        colour_key(self.legend, {"Learned costs": FIT_COLOUR, baseline: BASELINE_COLOUR})
        self.band.clear()
        self.band.addItems(summary["bands"])
        self.band.setCurrentText(fit.band or "")
        self.band.setVisible(bool(summary["bands"]))
        self._draw()

    def _make_plot(self) -> QWidget:
        from ..plots.cost_plot import CostPlot

        plot = CostPlot(FIT_COLOUR, BASELINE_COLOUR)
        plot.trip_hovered.connect(self._hover)
        return plot

    def _draw(self) -> None:
        if self._fit is not None and self.holder.plot is not None:
            self._trips = self._fit.held_out()
            totals = [trip[1:] for trip in self._trips]
            self.holder.plot.draw(totals, self._fit.summary["quantity"])
            self._hover(None)

    def _hover(self, index: int | None) -> None:
        if self._fit is None or index is None:
            self.readout.say(_HINT if self._trips else "")
            return
        trip_id, *totals = self._trips[index]
        observed, predicted, _ = (wording.amount(t, self._fit.summary["quantity"]) for t in totals)
        self.readout.say(f"{observed}, predicted {predicted}: trip {trip_id}")

    def _toggle_tool(self) -> None:
        if self.pick.isChecked():
            self._canvas.setMapTool(self.tool)
        else:
            self._canvas.unsetMapTool(self.tool)

    def _tool_left(self) -> None:
        self.pick.setChecked(False)
        self.hint.say("")

    def _show_band(self) -> None:
        if self._fit is not None:
            self._fit.show_band(self.band.currentText())
            if self._places:
                self._route(self._places)

    def _route(self, places: list[tuple[float, float]]) -> None:
        if self._fit is not None and not self._fits.runner.busy:
            self._places = places
            remove_routes()
            for text in (*self.routes.values(), self.caution):
                text.hide()
            self._fits.route(self._fit, places)

    def _show_routes(self, routes: list[dict[str, Any]]) -> None:
        if self._fit is None:
            return
        draw_routes(routes, self._fit.layer)
        for route in routes:
            kind, cost = (
                route["route"],
                wording.amount(route["cost"], self._fit.summary["quantity"]),
            )
            text = f"{kind.capitalize()}: {cost}, {route['length_m'] / 1000:.2f} km"
            colour_key(self.routes[kind], {text: COST_ROUTE_COLOURS[kind]})
            self.routes[kind].show()
        unseen = routes[0]["never_driven_m"] / max(routes[0]["length_m"], 1)
        self.caution.setText(f"No trip has driven {unseen:.0%} of the cheapest route.")
        self.caution.setVisible(unseen >= 0.005)
