"""Choose, open, save and discard results."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QWidget

from ..results.layers import is_draft
from ..results.workspace import Workspace
from . import file_dialogs
from .open_button import open_button
from .widgets import choice, column, confirmed, icon_button, row

_SURE = "This result is not saved. Delete it, with its corrections and verified routes?"


class ResultBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.results = choice({})
        self.results.setAccessibleName("Result")
        self.open = open_button("result", workspace.closed_drafts, workspace.open)
        self.save = icon_button("mActionFileSaveAs.svg", "Save as a GeoPackage", self._save)
        self.discard = icon_button("mActionDeleteSelected.svg", "Close or discard", self._discard)
        column(self, row(self.results, self.open, self.save, self.discard), margin=0)
        self.results.activated.connect(lambda index: workspace.show(workspace.results[index]))
        workspace.changed.connect(self._show)
        workspace.runner.busy_changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        results, review = self._workspace.results, self._workspace.review
        self.results.clear()
        self.results.addItems(
            [f"Unsaved: {r.path.stem}" if is_draft(r.path) else r.path.name for r in results]
            or ["No result yet"]
        )
        if results:
            self.results.setCurrentIndex(results.index(review.layers) if review else -1)
        self.results.setEnabled(bool(results))
        self.save.setEnabled(review is not None)
        self.discard.setEnabled(review is not None)
        self.setDisabled(self._workspace.runner.busy)

    def _save(self) -> None:
        path = file_dialogs.save_path(self, "Save the result", "routes.gpkg")
        if path and self._workspace.review is not None:
            self._workspace.save(self._workspace.review, path)

    def _discard(self) -> None:
        review = self._workspace.review
        if review is not None and (not is_draft(review.layers.path) or confirmed(self, _SURE)):
            self._workspace.discard(review.layers)
