"""The fits that are open in the project, and the jobs that make, save and route by them."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.settings import Settings
from ..folders import delete_geopackage, new_draft, scratch_folder
from ..inputs import Snapshot, export_streets, refuse_open_file
from ..jobs import Ask, InThread, Job, Runner, Stage
from .fit_layer import FitLayer, drafts_folder, set_visible
from .inputs import CostInputs


class Fits(QObject):
    """A new fit is a draft in the profile. Only saving or discarding it deletes a draft."""

    changed = pyqtSignal()
    added = pyqtSignal(object)
    routed = pyqtSignal(object)
    saved = pyqtSignal(object)

    def __init__(
        self, runner: Runner, chosen_streets: Callable[[], tuple[Snapshot, Settings]]
    ) -> None:
        super().__init__()
        self.runner, self._chosen_streets = runner, chosen_streets
        self.all: list[FitLayer] = []
        self.current: FitLayer | None = None
        self._in_use: FitLayer | None = None
        runner.busy_changed.connect(self._job_changed)
        for signal, slot in self._project_links():
            signal.connect(slot)

    def close(self) -> None:
        for signal, slot in self._project_links():
            signal.disconnect(slot)

    def find_in_project(self) -> None:
        self.all = FitLayer.all_in_project()
        tree = QgsProject.instance().layerTreeRoot()
        shown = [fit for fit in self.all if fit.layer in tree.checkedLayers()] or self.all
        self.current = shown[-1] if shown else None
        self.changed.emit()

    def closed_drafts(self) -> list[Path]:
        """Newest first."""
        return sorted({*drafts_folder().glob("*.gpkg")} - {f.path for f in self.all}, reverse=True)

    def show(self, fit: FitLayer) -> None:
        self.current = fit
        for each in self.all:
            set_visible(each.layer, each is fit)
        self.changed.emit()

    def fit(self, inputs: CostInputs) -> None:
        self.runner.start(self._fit(inputs))

    def open(self, path: Path) -> None:
        if known := [fit for fit in self.all if fit.path.resolve() == path.resolve()]:
            self.show(known[0])
        else:
            self.runner.start(self._open(path))

    def save(self, fit: FitLayer, path: Path) -> None:
        self.runner.start(self._save(fit, path), cancellable=False)

    def discard(self, fit: FitLayer) -> None:
        """Delete a draft. A saved fit only leaves the project."""
        path, is_draft = fit.path, fit.is_draft
        QgsProject.instance().removeMapLayer(fit.layer)
        if is_draft:
            delete_geopackage(path)
        if self.current is not None:
            self.show(self.current)

    def route(self, fit: FitLayer, places: list[tuple[float, float]]) -> None:
        """`places` are in the CRS of the fit's layer."""
        self.runner.start(self._route(fit, places))

    def _fit(self, inputs: CostInputs) -> Job:
        with scratch_folder() as scratch:
            yield Stage("Reading the layers", 0, 0.15)
            arguments = yield InThread(partial(inputs.export, Path(scratch)))
            yield Stage("Learning the costs", 0.15, 1)
            output = Path(scratch) / "costs.gpkg"
            summary = yield Ask("fit_costs", {**arguments, "output": output})
            draft = output.replace(new_draft(drafts_folder()))
        self._add(draft, summary, {name: arguments[name] for name in ("streets", "settings")})

    def _open(self, path: Path) -> Job:
        yield Stage("Opening the costs", 0, 1)
        self._add(path, (yield Ask("describe_costs", {"costs": path})), None)

    def _add(self, path: Path, summary: dict[str, Any], streets: dict[str, Any] | None) -> None:
        self.all.append(FitLayer.add(path, summary, streets))
        self.show(self.all[-1])
        self.added.emit(self.current)

    def _save(self, fit: FitLayer, path: Path) -> Job:
        self._in_use, old, was_draft = fit, fit.path, fit.is_draft
        refuse_open_file(path)
        yield Stage("Saving", 0, 1)
        yield Ask("save", {"result": old, "output": path, "styles": fit.styles()})
        fit.move_to(path)
        # The project's file, as last saved, may still point to the draft.
        if was_draft and not QgsProject.instance().fileName():
            delete_geopackage(old)
        QgsProject.instance().setDirty(True)
        self.changed.emit()
        self.saved.emit(path)

    def _route(self, fit: FitLayer, places: list[tuple[float, float]]) -> Job:
        self._in_use = fit
        yield Stage("Finding the routes", 0, 1)
        streets = fit.streets
        if streets is None:
            copy, settings = yield InThread(partial(export_streets, *self._chosen_streets()))
            streets = {"streets": copy, "settings": asdict(settings)}
        where = {"costs": fit.path, "places": places, "band": fit.band}
        routes = yield Ask("route_by_costs", {**streets, **where, "crs": fit.layer.crs().toWkt()})
        fit.streets = streets
        self.routed.emit(routes)

    def _project_links(self) -> list[tuple[Any, Any]]:
        project = QgsProject.instance()
        return [
            (project.readProject, self.find_in_project),
            (project.layersWillBeRemoved["QStringList"], self._layers_going),
        ]

    def _layers_going(self, layer_ids: list[str]) -> None:
        going = [fit for fit in self.all if fit.layer.id() in layer_ids]
        if self._in_use in going:
            self.runner.cancel(wait=True)
        if going:
            self.all = [fit for fit in self.all if fit not in going]
            if self.current in going:
                self.current = self.all[-1] if self.all else None
            self.changed.emit()

    def _job_changed(self, busy: bool) -> None:
        if not busy:
            self._in_use = None
