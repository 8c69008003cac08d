"""Hand QGIS layers to the engine as files, with their filters, edits and selections applied."""

from __future__ import annotations

import glob
import hashlib
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ..core import fields
from ..core.errors import InputError, OutputError
from ..core.settings import Settings
from ..core.street_fields import used_street_fields
from .engine.client import Progress
from .folders import in_profile, scratch_folder

FEATURE_ID = "streetmatch_feature"
_STREET_COPIES_KEPT = 8


def field_types(**types: str) -> QgsFields:
    """Fields from memory-layer type names, which are the same on Qt5 and Qt6."""
    listed = "&".join(f"field={name}:{kind}" for name, kind in types.items())
    return QgsVectorLayer(f"None?{listed}", "", "memory").fields()


class Snapshot:
    """A layer's features as they are now. Made on the main thread, then safe to use in another."""

    def __init__(self, source: Any, selected_only: bool = False) -> None:
        """`source` is a vector layer, or a Processing feature source."""
        self.name: str = source.sourceName()
        self.fields: QgsFields = source.fields()
        self.crs = source.sourceCrs()
        self.is_spatial = source.wkbType() != Qgis.WkbType.NoGeometry
        self._selected = source.selectedFeatureIds() if selected_only else None
        self._count = source.featureCount() if self._selected is None else len(self._selected)
        is_layer = isinstance(source, QgsVectorLayer)
        self.layer_id: str = source.id() if is_layer else ""
        if is_layer and not source.isValid():
            raise InputError(f"The data of the layer '{self.name}' cannot be found.")
        if self.is_spatial and not self.crs.isValid():
            raise InputError(
                f"The layer '{self.name}' has no CRS. Set one in the layer's properties."
            )
        if self._selected == []:
            raise InputError(f"Nothing is selected in '{self.name}'. Untick 'Selected only'.")
        self._source = QgsVectorLayerFeatureSource(source) if is_layer else source
        self._own_fields = field_types(text="string", **{FEATURE_ID: "long"})
        self.state = _file_state(source) if is_layer and not selected_only else None
        self.whole_table = _whole_table(source) if self.state else None

    def write(self, path: Path, names: Sequence[str], progress: Callable[[float], None]) -> Path:
        """Write the named fields, the feature ids and the geometry to a GeoPackage."""
        names = [name for name in dict.fromkeys(names) if name != FEATURE_ID]
        columns = [self.fields.lookupField(name) for name in names]
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerName = "GPKG", "features"
        options.layerOptions = ["SPATIAL_INDEX=NO", "FID=streetmatch_row", "GEOMETRY_NAME=_shape"]
        kind = Qgis.WkbType.Unknown if self.is_spatial else Qgis.WkbType.NoGeometry
        written = self._written_fields(columns)
        writer = QgsVectorFileWriter.create(
            str(path), written, kind, self.crs, QgsCoordinateTransformContext(), options
        )
        try:
            if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
                raise self._not_copied(path, writer.errorMessage())
            count = 0
            for count, feature in enumerate(self._features(columns), 1):
                values = feature.attributes()
                feature.setAttributes([*(values[column] for column in columns), feature.id()])
                if not writer.addFeature(feature):
                    raise self._not_copied(path, writer.errorMessage())
                if count % 2000 == 0:
                    progress(min(count / max(self._count, 1), 1))
        finally:
            del writer  # This closes the file.
        if count == 0:
            raise InputError(f"The layer '{self.name}' has no features. Check its filter.")
        # The writer does not say if closing the file fails.
        if _rows_in(path) != count:
            raise self._not_copied(path, "")
        return path

    def _not_copied(self, path: Path, cause: str) -> OutputError:
        problem = f"The layer '{self.name}' cannot be copied to {path.parent}."
        return OutputError(f"{problem} Check that the disk has room. {cause}".strip())

    def _features(self, columns: list[int]) -> Iterable[QgsFeature]:
        request = QgsFeatureRequest().setSubsetOfAttributes(columns)
        if self._selected is None:
            return self._source.getFeatures(request)
        # Points without times are taken in the layer's order. Unsaved features count down from -1.
        features = self._source.getFeatures(request.setFilterFids(self._selected))
        return sorted(features, key=lambda feature: (feature.id() < 0, abs(feature.id())))

    def _written_fields(self, columns: list[int]) -> QgsFields:
        written = QgsFields()
        for field in (self.fields.at(column) for column in columns):
            # As text, a time without an offset stays so, and is read in the zone the user chose.
            kind = field if field.isNumeric() else self._own_fields.field("text")
            written.append(QgsField(field.name(), kind.type()))
        written.append(self._own_fields.field(FEATURE_ID))
        return written


@dataclass
class MatchInputs:
    """Only training on simulated trips goes without points."""

    streets: Snapshot
    points: Snapshot | None
    reference: Snapshot | None
    settings: Settings

    def export(self, folder: Path, progress: Progress, *, lasting: bool = False) -> dict[str, Any]:
        """The arguments of the engine's `match`, but for its output.

        Points that are a whole table of a GeoPackage are read from there, unless `lasting`.
        """
        streets, settings = export_streets(self.streets, self.settings, part(progress, 0, 0.3))
        points = None
        if self.points and self.points.whole_table and not lasting:
            points, table = self.points.whole_table
            crs = self.points.crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)
            settings = replace(settings, points_layer=table, points_crs=crs or None)
        elif self.points:
            points = _export_points(self.points, settings, folder, part(progress, 0.3, 1))
            settings = replace(settings, source_id_field=FEATURE_ID)
        return {
            "streets": streets,
            "points": points,
            "reference": self.reference and export_routes(self.reference, folder, progress),
            "settings": asdict(settings),
        }


def export_streets(
    streets: Snapshot, settings: Settings, progress: Progress
) -> tuple[Path, Settings]:
    """The copy stays in the profile: corrections need it, and an unchanged file reuses it."""
    names = streets.fields.names()
    used = used_street_fields(names, settings)
    state = repr((streets.state or uuid.uuid4(), used))
    folder, key = in_profile("streets"), _digest(state.encode())

    def name_of(copy: Path) -> Path:
        """The name holds a digest of the content, so that a damaged copy is not used again."""
        return folder / f"{key}-{_digest(copy.read_bytes())}.gpkg"

    path = next((copy for copy in folder.glob(f"{key}-*.gpkg") if name_of(copy) == copy), None)
    if path is None:
        # Another job may be clearing old copies too.
        with suppress(OSError):
            copies = sorted(folder.glob("*.gpkg"), key=lambda copy: copy.stat().st_mtime)
            for old in copies[:-_STREET_COPIES_KEPT]:
                old.unlink()
        with scratch_folder() as scratch:
            draft = Path(scratch) / "streets.gpkg"
            streets.write(draft, used, lambda done: progress(done, "Reading streets"))
            path = draft.replace(name_of(draft))
    id_field = fields.choose("segment_id", names, settings.segment_id_field, "streets")
    return path, replace(settings, segment_id_field=id_field or FEATURE_ID)


def _export_points(points: Snapshot, settings: Settings, folder: Path, progress: Progress) -> Path:
    chosen = [
        fields.choose(role, points.fields.names(), getattr(settings, f"{role}_field"), "points")
        for role in ("trip", "time", "date")
    ]
    chosen.append(fields.recognise("vehicle", points.fields.names()))
    used = [*filter(None, chosen), *settings.carry] if points.is_spatial else points.fields.names()
    return points.write(folder / "points.gpkg", used, lambda done: progress(done, "Reading points"))


def export_routes(routes: Snapshot, folder: Path, progress: Progress) -> Path:
    path = folder / f"routes-{uuid.uuid4().hex}.gpkg"
    return routes.write(path, routes.fields.names(), lambda _: progress(1, "Reading routes"))


def part(progress: Progress, start: float, end: float) -> Progress:
    return lambda done, stage: progress(start + done * (end - start), stage)


def refuse_open_file(path: Path) -> None:
    files = {file_of(layer) for layer in QgsProject.instance().mapLayers().values()}
    if path.resolve() in {file.resolve() for file in files if file}:
        raise OutputError(f"{path} is open in this project. Choose another name.")


def file_of(layer: QgsVectorLayer) -> Path | None:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return Path(parts["path"]) if parts.get("path") else None


def _whole_table(layer: QgsVectorLayer) -> tuple[Path, str | None] | None:
    """The GeoPackage and table, if the layer shows all of it. Its ids are then the file's own."""
    if layer.storageType() != "GPKG" or layer.subsetString() or "|geometrytype=" in layer.source():
        return None
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    path, table = Path(parts["path"]), parts.get("layerName") or None
    is_clear = table is not None or layer.dataProvider().subLayerCount() == 1
    return (path, table) if is_clear and path.suffix == ".gpkg" else None


def _rows_in(copy: Path) -> int | None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(copy)) as file:
        return file.execute("SELECT max(streetmatch_row) FROM features").fetchone()[0]
    return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _file_state(layer: QgsVectorLayer) -> tuple[Any, ...] | None:
    """What a layer's features depend on, if that is only its files."""
    path = file_of(layer)
    is_plain = not layer.isModified() and layer.fields() == layer.dataProvider().fields()
    if path is None or not path.exists() or not is_plain:
        return None
    files = path.iterdir() if path.is_dir() else path.parent.glob(f"{glob.escape(path.stem)}.*")
    stats = [(file.name, file.stat()) for file in sorted(files) if not file.name.endswith("-shm")]
    stamps = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats if stat.st_size]
    return layer.source(), layer.subsetString(), layer.crs().toWkt(), stamps
