"""Ask for files, starting in the project's folder."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject
from qgis.PyQt.QtWidgets import QFileDialog, QWidget

_FILTERS = {
    ".csv": "CSV (*.csv)",
    ".gpkg": "GeoPackage (*.gpkg)",
    ".safetensors": "Models (*.safetensors)",
}


def save_path(parent: QWidget, title: str, name: str) -> Path | None:
    """The dialog adds the suffix itself, so it asks before replacing the file really meant."""
    dialog = _dialog(parent, title, Path(name).suffix)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(name)
    return _chosen(dialog)


def open_path(parent: QWidget, title: str, suffix: str) -> Path | None:
    dialog = _dialog(parent, title, suffix)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return _chosen(dialog)


def _dialog(parent: QWidget, title: str, suffix: str) -> QFileDialog:
    folder = QgsProject.instance().homePath() or str(Path.home())
    dialog = QFileDialog(parent, title, folder, _FILTERS[suffix])
    dialog.setDefaultSuffix(suffix)
    return dialog


def _chosen(dialog: QFileDialog) -> Path | None:
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path
