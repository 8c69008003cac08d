"""The Costs tab: choose, open and save fits, above the form or the fit on show."""

from __future__ import annotations

from typing import Callable

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QStackedWidget, QWidget

from ...core.errors import StreetMatchError
from ...core.settings import Settings
from ..dock import file_dialogs
from ..dock.open_button import open_button
from ..dock.widgets import button, choice, column, confirmed, icon_button, row, scrolling
from ..inputs import Snapshot
from ..results.workspace import Workspace
from .fit_form import FitForm
from .fit_layer import FitLayer, set_visible
from .fit_page import FitPage
from .fits import Fits
from .route_tool import remove_routes, route_layers


class CostsTab(QWidget):
    said = pyqtSignal(str, str)  # a banner's level and text

    def __init__(
        self, workspace: Workspace, chosen_streets: Callable[[], tuple[Snapshot, Settings]]
    ) -> None:
        super().__init__()
        self._workspace, self._chosen_streets = workspace, chosen_streets
        self.fits = Fits(workspace.runner, chosen_streets)
        self.form, self.page = FitForm(), FitPage(self.fits, workspace.view.canvas)
        self.choice = choice({})
        self.choice.setAccessibleName("Fit")
        self.new = icon_button("symbologyAdd.svg", "New fit, or more trips", self._show_form)
        self.open = open_button("fit", self.fits.closed_drafts, self.fits.open)
        self.save = icon_button("mActionFileSaveAs.svg", "Save the fit", self._save)
        self.discard = icon_button("mActionDeleteSelected.svg", "Close or discard", self._discard)
        self.back = button("Back", self._show_fit)
        self.fit_button = button("Learn costs", self._fit)
        self._bar, self._form_page, self._pages = QWidget(), QWidget(), QStackedWidget()
        column(self._bar, row(self.choice, self.new, self.open, self.save, self.discard), margin=0)
        column(self._form_page, scrolling(self.form), row(self.back, self.fit_button), margin=0)
        self._pages.addWidget(self._form_page)
        self._pages.addWidget(self.page)
        column(self, self._bar, self._pages)

        self.choice.activated.connect(self._choose)
        self.fits.changed.connect(self._show_fit)
        self.fits.added.connect(self._added)
        self.fits.saved.connect(lambda path: self.said.emit("done", f"Saved as {path.name}."))
        workspace.runner.busy_changed.connect(self._bar.setDisabled)
        workspace.runner.busy_changed.connect(self._form_page.setDisabled)
        self.fits.find_in_project()

    def shut_down(self) -> None:
        self.page.release_map()
        self.fits.close()

    def layers(self) -> list[QgsVectorLayer]:
        return [*(fit.layer for fit in self.fits.all), *route_layers()]

    def take_map(self, taken: bool) -> None:
        """Costs and matched routes would cover one another, so the map follows the open tab."""
        fit, review = self.fits.current, self._workspace.review
        if not taken:
            self._workspace.view.canvas.unsetMapTool(self.page.tool)
        if fit is not None and (taken or review is not None):
            for layer in (fit.layer, *route_layers()):
                set_visible(layer, taken)
            if review is not None:
                review.layers.set_visible(not taken)

    def _show_fit(self) -> None:
        fits, current = self.fits.all, self.fits.current
        self.choice.clear()
        self.choice.addItems(
            [f"Unsaved fit: {fit.path.stem}" if fit.is_draft else fit.path.name for fit in fits]
            or ["No fit yet"]
        )
        self.choice.setCurrentIndex(fits.index(current) if current else 0)
        for widget in (self.choice, self.new, self.save, self.discard):
            widget.setEnabled(current is not None)
        self.back.setVisible(current is not None)
        self.form.offer_update(current is not None)
        self.page.show_fit(current)
        self._pages.setCurrentWidget(self.page if current else self._form_page)

    def _show_form(self) -> None:
        self._pages.setCurrentWidget(self._form_page)

    def _choose(self, index: int) -> None:
        if self.fits.all[index] is not self.fits.current:
            remove_routes()
        self.fits.show(self.fits.all[index])

    def _fit(self) -> None:
        review, fit = self._workspace.review, self.fits.current
        try:
            self.fits.fit(self.form.inputs(*self._chosen_streets(), review, fit))
        except StreetMatchError as error:
            self.said.emit("error", str(error))

    def _added(self, fit: FitLayer) -> None:
        remove_routes()
        self.take_map(True)
        self.page.view.zoom_to(fit.layer.extent(), margin=1.05)
        if notes := fit.summary["notes"]:
            self.said.emit("done", "\n".join(notes))

    def _save(self) -> None:
        path = file_dialogs.save_path(self, "Save the fit", "costs.gpkg")
        if path and self.fits.current is not None:
            self.fits.save(self.fits.current, path)

    def _discard(self) -> None:
        fit = self.fits.current
        if fit and (not fit.is_draft or confirmed(self, "This fit is not saved. Delete it?")):
            remove_routes()
            self.fits.discard(fit)
