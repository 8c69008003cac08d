"""What the tabs that show a result have in common."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QWidget

from ..results.review import Review
from ..results.workspace import Workspace


class ResultTab(QWidget):
    """Follows the workspace's current review."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.review: Review | None = None
        workspace.changed.connect(self._follow)

    def show_review(self) -> None:
        """Another result is on show, or none."""
        self.show_figures()
        self.show_selection()

    def show_figures(self) -> None:
        """A trip's figures have changed."""

    def show_selection(self) -> None:
        """Other trips are selected."""

    def _follow(self) -> None:
        if self.review is self.workspace.review:
            return
        self.review = self.workspace.review
        if self.review is not None:
            self.review.figures_changed.connect(self.show_figures)
            self.review.selection_changed.connect(self.show_selection)
        self.show_review()
