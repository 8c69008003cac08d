"""The list of models to match with: those that are bundled, the user's own, or any file."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox

from ...models.about import SAMPLE_SEQ2SEQ, UnreadableModelError, read_about
from ..training.runs import MODEL_SUFFIX, models_folder
from . import file_dialogs
from .widgets import narrow


class ModelBox(QComboBox):
    """An item's data is its file's path, or "" for the bundled transformer."""

    def __init__(self) -> None:
        super().__init__()
        narrow(self)
        self._chosen = ""
        self.activated.connect(self._activate)
        self.refresh()

    def choose(self, path: str) -> None:
        """A file that has gone stays chosen, so that no other model is used unawares."""
        self._chosen = path
        self.refresh()

    def refresh(self) -> None:
        self.clear()
        self._add("Bundled transformer", "", "Works on any streets")
        if SAMPLE_SEQ2SEQ.exists():
            tip = "The paper's model, trained on the sample. It works on no other streets."
            self._add("Seq2seq for the sample", str(SAMPLE_SEQ2SEQ), tip)
        own = sorted(models_folder().glob(f"*{MODEL_SUFFIX}"))
        for path in [*own, *([Path(self._chosen)] if self._chosen else [])]:
            if self.findData(str(path)) < 0:
                self._add(f"{path.stem} ({_architecture(path)})", str(path), str(path))
        self.insertSeparator(self.count())
        self.addItem("Another file…")
        self.setCurrentIndex(self.findData(self._chosen and str(Path(self._chosen))))

    def showPopup(self) -> None:
        self.refresh()
        super().showPopup()

    def _add(self, text: str, path: str, tip: str) -> None:
        self.addItem(text, path)
        self.setItemData(self.count() - 1, tip, Qt.ItemDataRole.ToolTipRole)

    def _activate(self, index: int) -> None:
        if index == self.count() - 1:
            path = file_dialogs.open_path(self, "Choose a model", MODEL_SUFFIX)
            self.choose(str(path or self._chosen))
        else:
            self._chosen = self.itemData(index)


def _architecture(path: Path) -> str:
    try:
        return str(read_about(path)["architecture"])
    except OSError:
        return "missing"
    except UnreadableModelError:
        return "unreadable"
