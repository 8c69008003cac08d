"""The results that are open in the project, and the jobs that make, change and save them."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsProject
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.settings import Settings
from ..folders import delete_geopackage, in_profile, new_draft, scratch_folder
from ..inputs import MatchInputs, Snapshot, export_streets, refuse_open_file
from ..jobs import Ask, InThread, Job, Runner, Stage
from .layers import SUMMARY_LAYERS, ResultLayers, is_draft
from .map_view import MapView
from .reader import Reader
from .review import Change, Review
from .trip import Edits
from .trip_table import TripTable


class Workspace(QObject):
    """A new result is a draft in the profile. Only saving or discarding it deletes a draft."""

    changed = pyqtSignal()
    matched = pyqtSignal(object)
    saved = pyqtSignal(object)
    draft_closed = pyqtSignal(object)

    def __init__(
        self,
        canvas: QgsMapCanvas,
        runner: Runner,
        chosen_streets: Callable[[], tuple[Snapshot, Settings]],
    ) -> None:
        super().__init__()
        self.runner = runner
        self.view = MapView(canvas)
        self.results: list[ResultLayers] = []
        self.review: Review | None = None
        self._chosen_streets = chosen_streets
        # The result that the running job is about, if it is about one.
        self._in_use: ResultLayers | None = None
        runner.busy_changed.connect(self._job_changed)
        QgsProject.instance().layersWillBeRemoved["QStringList"].connect(self._layers_going)

    def close(self) -> None:
        QgsProject.instance().layersWillBeRemoved["QStringList"].disconnect(self._layers_going)
        self._set_review(None)
        self.view.close()

    def record(self) -> dict[str, Any]:
        current = self.results.index(self.review.layers) if self.review else -1
        return {"results": [result.record() for result in self.results], "current": current}

    def restore(self, record: dict[str, Any]) -> None:
        restored = [ResultLayers.restore(result) for result in record["results"]]
        self.results = [result for result in restored if result is not None]
        if self.results:
            self.show(restored[record["current"]] or self.results[-1])

    def closed_drafts(self) -> list[Path]:
        """Newest first."""
        drafts = set(in_profile("results").glob("*.gpkg")) - {r.path for r in self.results}
        return sorted(drafts, key=lambda draft: draft.stat().st_mtime, reverse=True)

    def match(self, inputs: MatchInputs, keep_edits: bool) -> None:
        previous = self.review.layers.path if keep_edits and self.review else None
        self.runner.start(self._match(inputs, previous))

    def open(self, path: Path) -> None:
        known = [result for result in self.results if result.path.resolve() == path.resolve()]
        self.runner.start(self._show(known[0]) if known else self._open(path))

    def show(self, result: ResultLayers) -> None:
        self.runner.start(self._show(result))

    def save(self, review: Review, path: Path) -> None:
        self._change(review, self._save(review, path))

    def discard(self, result: ResultLayers) -> None:
        """Delete a draft. A saved result only leaves the project."""
        self._forget(result)
        result.remove()
        if is_draft(result.path):
            delete_geopackage(result.path)
        if self.results:
            self.show(self.results[-1])

    def edit(self, review: Review, edits: Edits) -> None:
        """Give the trip on show these edits."""
        if review.trip is not None and edits != review.trip.edits:
            self._change(
                review, self._edit(review, Change(review.trip.id, review.trip.edits, edits))
            )

    def undo(self, review: Review) -> None:
        self._change(review, self._replay(review, review.done, review.undone))

    def redo(self, review: Review) -> None:
        self._change(review, self._replay(review, review.undone, review.done))

    def summarise(self, review: Review, role: str | None) -> None:
        if role is None or review.layers.layer(role) is not None:
            review.layers.show_summary(role)
        else:
            self._change(review, self._summarise(review, role))

    def _change(self, review: Review, job: Job) -> None:
        if not self.runner.busy:
            self._in_use = review.layers
            self.runner.start(job, cancellable=False)

    def _match(self, inputs: MatchInputs, previous: Path | None) -> Job:
        with scratch_folder() as scratch:
            yield Stage("Reading the layers", 0, 0.25)
            arguments = yield InThread(partial(inputs.export, Path(scratch)))
            yield Stage("Matching", 0.25, 0.95)
            output = Path(scratch) / "result.gpkg"
            summary = yield Ask("match", {**arguments, "output": output, "previous": previous})
            draft = output.replace(new_draft(in_profile("results")))
        result = yield from self._add(draft, inputs.points.layer_id if inputs.points else "")
        self.view.bring_into_view(result.routes.extent())
        self.matched.emit(summary)

    def _open(self, path: Path) -> Job:
        yield Stage("Opening the result", 0, 0.5)
        with scratch_folder() as scratch:
            copy = Path(scratch) / "result.gpkg"
            if (yield Ask("adopt", {"result": path, "copy": copy})):
                path = copy.replace(new_draft(in_profile("results"), path.stem))
        result = yield from self._add(path)
        self.view.zoom_to(result.routes.extent(), margin=1.05)

    def _add(self, path: Path, points_id: str = "") -> Job:
        yield Stage("Reading the trips", 0.95, 1)
        table = yield InThread(partial(TripTable.load, path))
        result = ResultLayers.add(path, table.matchers, points_id)
        self.results.append(result)
        self._set_review(Review(result, table, self.view))
        return result

    def _show(self, result: ResultLayers) -> Job:
        self._in_use = result
        yield Stage("Reading the trips", 0, 1)
        table = yield InThread(partial(TripTable.load, result.path))
        self._set_review(Review(result, table, self.view))

    def _save(self, review: Review, path: Path) -> Job:
        result, old = review.layers, review.layers.path
        refuse_open_file(path)
        yield Stage("Saving", 0, 1)
        yield Ask("save", {"result": old, "output": path, "styles": result.styles()})
        result.move_to(path)
        review.reader = Reader(path)
        if is_draft(old) and not result.in_saved_project:
            delete_geopackage(old)
        result.in_saved_project = False
        QgsProject.instance().setDirty(True)
        self.changed.emit()
        self.saved.emit(path)

    def _edit(self, review: Review, change: Change) -> Job:
        yield from self._revise(review, change.trip_id, change.after)
        review.done.append(change)
        review.undone.clear()

    def _replay(self, review: Review, source: list[Change], target: list[Change]) -> Job:
        if source:
            change = source[-1]
            yield from self._revise(review, change.trip_id, change.before)
            source.pop()
            target.append(Change(change.trip_id, change.after, change.before))

    def _revise(self, review: Review, trip_id: Any, edits: Edits) -> Job:
        yield Stage("Matching the trip again", 0, 1)
        arguments = {"result": review.layers.path, "trip_id": trip_id, **asdict(edits)}
        [(copy,)] = review.reader.rows("review", ["streets_copy"])
        streets = in_profile("streets") / Path(copy or "none").name
        if not streets.is_file():
            # The result comes from elsewhere, or its copy of the streets has been cleared away.
            chosen = partial(export_streets, *self._chosen_streets())
            streets, settings = yield InThread(chosen)
            arguments["settings"] = asdict(settings)
        self.view.canvas.stopRendering()
        touched = yield Ask("revise", {**arguments, "streets": streets})
        review.reread(trip_id)
        if touched:
            yield Stage("Summing up its streets again", 0, 1)
            yield Ask("summarise", {"result": review.layers.path, "segment_ids": touched})
            review.layers.reload(SUMMARY_LAYERS)

    def _summarise(self, review: Review, role: str) -> Job:
        yield Stage("Summing up each street", 0, 1)
        self.view.canvas.stopRendering()
        yield Ask("summarise", {"result": review.layers.path})
        review.layers.show_summary(role)
        if not is_draft(review.layers.path):
            yield Ask("style", {"result": review.layers.path, "styles": review.layers.styles()})

    def _set_review(self, review: Review | None) -> None:
        previous, self.review = self.review, review
        if previous is not None:
            previous.close()
        if review is not None:
            for result in self.results:
                result.set_visible(result is review.layers)
        self.changed.emit()

    def _forget(self, result: ResultLayers) -> None:
        if result is self._in_use:
            self.runner.cancel(wait=True)
        self.results.remove(result)
        is_current = self.review is not None and self.review.layers is result
        if is_current:
            self._set_review(None)
        self.changed.emit()

    def _layers_going(self, layer_ids: list[str]) -> None:
        for result in [each for each in self.results if each.ids["routes"] in layer_ids]:
            self._forget(result)
            if is_draft(result.path):
                self.draft_closed.emit(result.path)

    def _job_changed(self, busy: bool) -> None:
        if not busy:
            self._in_use = None
