"""A training run's folder, through which any process follows, stops or resumes the job.

Standard library only: QGIS imports this. `docs/training.md` describes the files.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError, OutputError
from ..settings import Settings
from .options import TrainingOptions

FORMAT_VERSION = 1
ACTIVE_STATES = ("starting", "running", "stopping")
_LONGEST_START_S = 30.0
_LOCK_WAIT_S = 2.0


class Stopped(Exception):
    """The user asked for a stop while the job was still preparing."""


@dataclass(frozen=True)
class Request:
    """Paths are absolute. An input is None if there is none, or if it was given in memory."""

    streets: str | None
    points: str | None
    reference: str | None
    output: str
    options: TrainingOptions = field(default_factory=TrainingOptions)
    settings: Settings = field(default_factory=Settings)

    @property
    def output_path(self) -> Path:
        return Path(self.output)


@dataclass
class Status:
    state: str = "interrupted"  # or one of ACTIVE_STATES, "stopped", "finished" or "failed"
    stage: str = ""
    device: str = ""
    steps: list[dict[str, Any]] = field(default_factory=list)
    validations: list[dict[str, Any]] = field(default_factory=list)
    baselines: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    summary: dict[str, Any] | None = None
    error: str | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_STATES


def folder_for(output: str | os.PathLike[str]) -> Path:
    path = Path(output).expanduser()
    return path.with_name(path.name + ".run")


class RunFolder:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.trips = self.folder / "trips.safetensors"
        self.checkpoint = self.folder / "checkpoint.safetensors"
        self.candidate = self.folder / "candidate.safetensors"
        self.best = self.folder / "best.safetensors"
        self.log = self.folder / "log.txt"
        self._request, self._progress = self.folder / "request.json", self.folder / "progress.jsonl"
        self._lock, self._stop = self.folder / "lock", self.folder / "stop"
        self._status, self._read_to, self._queued_at = Status(), 0, 0.0

    def exists(self) -> bool:
        return self._request.is_file()

    def create(self, request: Request) -> None:
        """Begin a new run here, in the place of any old one. Other files are left alone."""
        with self._writing(), self.held():
            for old in (self.checkpoint, self.trips, self.candidate, self.best, self._progress):
                old.unlink(missing_ok=True)
            self._status, self._read_to = Status(), 0
            self._queue(request)

    @contextmanager
    def replaced(self, request: Request) -> Iterator[None]:
        """As `create`, but an old run comes back if the new one fails before it has trained."""
        own = (self.checkpoint, self.trips, self.best, self._progress, self._request)
        aside = {}
        if self.checkpoint.exists():
            with self._writing(), self.held():
                aside = {old: old.replace(old.with_suffix(".old")) for old in own if old.exists()}
        try:
            self.create(request)
            yield
        finally:
            has_trained = self.checkpoint.exists()
            for place, old in aside.items():
                if has_trained:
                    old.unlink()
                else:
                    old.replace(place)

    def resume(
        self,
        *,
        output: Path | None = None,
        device: str | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        """Get ready to go on. `options` may set max_minutes, epochs and batch_size anew."""
        request = self.request()
        chosen = {name: value for name, value in options.items() if value is not None}
        old = request.settings
        settings = replace(old, device=device or old.device, threads=threads or old.threads)
        request = replace(request, options=replace(request.options, **chosen), settings=settings)
        with self._writing(), self.held():
            self._queue(replace(request, output=str(output or request.output)))

    def request(self) -> Request:
        try:
            stored = json.loads(self._request.read_bytes())
            if stored.pop("format_version") > FORMAT_VERSION:
                raise InputError(f"The run in {self.folder} was made by a newer StreetMatch.")
            options, settings = stored.pop("options"), stored.pop("settings")
            return Request(
                **stored, options=TrainingOptions(**options), settings=Settings(**settings)
            )
        except FileNotFoundError as error:
            raise InputError(f"There is no training run in {self.folder}.") from error
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The training run in {self.folder} is damaged: {error}") from error

    def status(self) -> Status:
        """Reads only what is new, so it can be polled."""
        # Asked first: a job writes its last event before it lets go of the lock.
        is_held = self._is_held()
        with suppress(FileNotFoundError), self._progress.open("rb") as stream:
            stream.seek(self._read_to)
            lines = stream.read().rpartition(b"\n")
            self._read_to += len(lines[0]) + len(lines[1])
            for line in lines[0].splitlines():
                with suppress(ValueError):  # a kill can cut a line short
                    self._take(json.loads(line))
        state = self._status.state
        is_due = time.time() - self._queued_at < _LONGEST_START_S
        if state in ACTIVE_STATES and not (is_held or is_due):
            state = "interrupted"
        elif state in ACTIVE_STATES and self.is_stop_requested():
            state = "stopping"
        return replace(self._status, state=state)

    def request_stop(self) -> None:
        with self._writing():
            self._stop.touch()

    def is_stop_requested(self) -> bool:
        return self._stop.exists()

    def record(self, event: str, **values: Any) -> None:
        with self._writing(), self._progress.open("a", encoding="utf-8") as stream:
            # A new attempt begins on a new line, whatever the last one left.
            stream.write("\n" * (event == "queued") + json.dumps({"event": event, **values}) + "\n")

    @contextmanager
    def held(self) -> Iterator[None]:
        """SQLite's lock works on every system, and ends with its process however that ends."""
        with closing(sqlite3.connect(self._lock, _LOCK_WAIT_S, isolation_level=None)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                raise InputError(f"A job is still training in {self.folder}.") from error
            yield

    def _is_held(self) -> bool:
        if not self._lock.exists():
            return False
        with closing(sqlite3.connect(self._lock, 0)) as lock:
            try:
                lock.execute("PRAGMA schema_version")
            except sqlite3.OperationalError:
                return True
        return False

    def _queue(self, request: Request) -> None:
        draft = self._request.with_suffix(".part")
        stored = {"format_version": FORMAT_VERSION, **asdict(request)}
        draft.write_text(json.dumps(stored, indent=2), encoding="utf-8")
        draft.replace(self._request)
        self._stop.unlink(missing_ok=True)
        self.record("queued", time=time.time())

    def _take(self, values: dict[str, Any]) -> None:
        status, event = self._status, values.pop("event")
        self._queued_at = values["time"] if event == "queued" else 0.0
        if event == "queued":
            status.state, status.stage = "starting", "Starting"
            status.summary = status.error = None
        elif event == "stage":
            status.state, status.stage = "running", values["stage"]
        elif event == "training":
            # What a killed job did after its last checkpoint is done again.
            status.device, status.baselines = values["device"], values["baselines"]
            status.steps = [row for row in status.steps if row["step"] <= values["step"]]
            status.validations = [r for r in status.validations if r["step"] <= values["step"]]
        elif event == "step":
            status.steps.append(values)
        elif event == "validation":
            status.validations.append(values)
        elif event == "note" and values["note"] not in status.notes:
            status.notes.append(values["note"])
        elif event in ("stopped", "finished", "failed"):
            status.state, status.stage = event, ""
            status.summary, status.error = values.get("summary"), values.get("error")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            yield
        except (OSError, sqlite3.Error) as error:
            raise OutputError(f"{self.folder} cannot be written: {error}") from error
