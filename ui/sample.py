"""Add the bundled sample to the project."""

from __future__ import annotations

import hashlib
import shutil

from qgis.core import QgsProject, QgsVectorLayer

from .folders import SAMPLE, in_profile
from .inputs import file_of
from .results import styles
from .results.reader import open_table

_TITLES = {
    "points": "Sample GPS points",
    "streets": "Sample streets",
    "true_routes": "Sample true routes",
}


def is_sample(layer: QgsVectorLayer | None) -> bool:
    path = None if layer is None else file_of(layer)
    return path is not None and path.parent == in_profile("sample")


def load_sample() -> dict[str, QgsVectorLayer]:
    """The layers by their table's name. Those already in the project are used again."""
    # A project must not depend on the plugin's folder, which an upgrade deletes.
    digest = hashlib.sha256(SAMPLE.read_bytes()).hexdigest()[:8]
    copy = in_profile("sample") / f"sample-{digest}.gpkg"
    if not copy.exists():
        shutil.copyfile(SAMPLE, copy.with_suffix(".part")).replace(copy)
    project = QgsProject.instance()
    present = {layer.source(): layer for layer in project.mapLayers().values()}
    opened = {table: open_table(copy, table, title) for table, title in _TITLES.items()}
    styles.sample_points(opened["points"])
    styles.sample_streets(opened["streets"])
    if missing := [layer for layer in opened.values() if layer.source() not in present]:
        group = project.layerTreeRoot().insertGroup(0, "Sample (synthetic)")
        for layer in project.addMapLayers(missing, False):
            group.addLayer(layer)
    return {table: present.get(layer.source(), layer) for table, layer in opened.items()}
