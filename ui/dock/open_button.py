"""The button that opens a saved GeoPackage, or a draft that is no longer in the project."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.PyQt.QtWidgets import QMenu, QToolButton

from . import file_dialogs
from .widgets import icon_button

_DRAFTS_LISTED = 25


def open_button(
    noun: str, closed_drafts: Callable[[], list[Path]], open_file: Callable[[Path], None]
) -> QToolButton:
    button = icon_button("mActionFileOpen.svg", f"Open a {noun}")
    menu = QMenu(button)

    def ask() -> None:
        if path := file_dialogs.open_path(button, f"Open a {noun}", ".gpkg"):
            open_file(path)

    def fill() -> None:
        menu.clear()
        menu.addAction(f"Open a saved {noun}…", ask)
        if drafts := closed_drafts()[:_DRAFTS_LISTED]:
            menu.addSection(f"Unsaved {noun}s")
        for draft in drafts:
            menu.addAction(draft.stem.replace("&", "&&"), partial(open_file, draft))

    menu.aboutToShow.connect(fill)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(menu)
    return button
