"""Run one long job at a time without holding up QGIS's window.

A job is a generator. It yields each slow step and gets back the step's result or its error.
Cancelling closes the generator, so its `finally` and `with` blocks clean up.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

from qgis.PyQt.QtCore import QObject, QProcess, QProcessEnvironment, QThread, pyqtSignal

from ..core.errors import StreetMatchError
from .engine.client import LOG, Engine, Progress, kill, logged


class Cancelled(Exception):
    """Raised by a progress callback, to end work that the user no longer wants."""


@dataclass
class Ask:
    """A request to the engine."""

    command: str
    arguments: dict[str, Any]


@dataclass
class InThread:
    """A function that takes a progress callback, and calls it often."""

    function: Callable[[Progress], Any]


@dataclass
class Run:
    """A program. Its result is None, or its last lines of output if it failed."""

    command: list[str | Path]
    variables: QProcessEnvironment


@dataclass
class Stage:
    """Names what comes next, and the part of the progress bar that it fills."""

    text: str
    start: float
    end: float


Job = Generator[Union[Ask, InThread, Run, Stage], Any, Any]


class _Worker(QThread):
    progressed = pyqtSignal(float, str)

    def __init__(self, function: Callable[[Progress], Any], parent: QObject) -> None:
        super().__init__(parent)
        self._function = function
        self.outcome: Any = None
        self.unwanted = False

    def run(self) -> None:
        try:
            self.outcome = self._function(self._report)
        except Exception as error:
            self.outcome = error

    def _report(self, fraction: float, stage: str) -> None:
        if self.unwanted:
            raise Cancelled
        self.progressed.emit(fraction, stage)


class Runner(QObject):
    busy_changed = pyqtSignal(bool)
    progressed = pyqtSignal(float, str)
    failed = pyqtSignal(str)
    cancelled = pyqtSignal()

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine
        self.cancellable = False
        self._job: Job | None = None
        self._step: Any = None
        self._stage = Stage("", 0, 1)
        self._worker: _Worker | None = None
        self._process: QProcess | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(self, job: Job, *, cancellable: bool = True) -> None:
        """A job that changes a result in place is not cancellable: it must not be killed."""
        if self.busy:
            return
        self._job, self.cancellable = job, cancellable
        self.busy_changed.emit(True)
        self._resume(None)

    def cancel(self, *, wait: bool = False) -> None:
        """The job ends at once, unless a thread has yet to notice and `wait` is false."""
        if self._job is None:
            return
        if self._worker is not None:
            self._worker.unwanted = True
            if not wait:
                return
            self._worker.wait()
        if self._process is not None:
            kill(self._process)
        if isinstance(self._step, Ask) and self.cancellable:
            self.engine.stop()
            self.engine.warm_up()
        self._job.close()
        self._end()
        self.cancelled.emit()

    def _resume(self, outcome: Any) -> None:
        job, self._step = self._job, None
        if job is None:
            return
        try:
            step = job.throw(outcome) if isinstance(outcome, Exception) else job.send(outcome)
        except StopIteration:
            self._end()
        except Exception as error:
            self._end()
            self.failed.emit(_explained(error))
        else:
            self._begin(step)

    def _begin(self, step: Any) -> None:
        self._step = step
        if isinstance(step, Stage):
            self._stage = step
            self._report(0, "")
            self._resume(None)
        elif isinstance(step, Ask):
            self._ask(step)
        elif isinstance(step, InThread):
            self._start_thread(step)
        else:
            self._start_program(step)

    def _ask(self, step: Ask) -> None:
        def answered(answer: Any) -> None:
            if self._step is step:
                self._resume(answer)

        self.engine.warm_up()
        if self.engine.status.endswith("…"):
            self._report(0, "Starting the engine")
        self.engine.request(step.command, step.arguments, answered, self._report)

    def _start_thread(self, step: InThread) -> None:
        def finished() -> None:
            worker.deleteLater()
            if self._step is not step:
                return
            self._worker = None
            if worker.unwanted:
                self.cancel()
            else:
                self._resume(worker.outcome)

        self._worker = worker = _Worker(step.function, self)
        worker.progressed.connect(self._report)
        worker.finished.connect(finished)
        worker.start()

    def _start_program(self, step: Run) -> None:
        output: list[str] = []

        def read() -> None:
            if lines := logged(process.readAll()):
                output.extend(lines)
                self._report(0, f"{self._stage.text}: {lines[-1].strip()}")

        def finished(code: int, how: QProcess.ExitStatus) -> None:
            self._process = None
            process.deleteLater()
            succeeded = code == 0 and how == QProcess.ExitStatus.NormalExit
            self._resume(None if succeeded else output[-3:] or [f"It ended with code {code}."])

        self._process = process = QProcess(self)
        process.setProcessEnvironment(step.variables)
        process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        process.readyRead.connect(read)
        process.finished.connect(finished)
        program, *arguments = map(str, step.command)
        process.start(program, arguments)
        process.closeWriteChannel()
        if not process.waitForStarted():
            output.append(f"{program} cannot be run: {process.errorString()}.")
            finished(1, QProcess.ExitStatus.NormalExit)

    def _report(self, fraction: float, text: str) -> None:
        stage = self._stage
        if self.busy:
            done = stage.start + fraction * (stage.end - stage.start)
            self.progressed.emit(done, text or stage.text)

    def _end(self) -> None:
        self._job = self._step = self._worker = self._process = None
        self.busy_changed.emit(False)


def _explained(error: Exception) -> str:
    if isinstance(error, StreetMatchError):
        return str(error)
    if isinstance(error, OSError):
        return f"A file cannot be read or written: {error}"
    LOG.extend(traceback.format_exception(type(error), error, error.__traceback__))
    return f"StreetMatch has a fault: {error!r}. Please report it with Diagnostics."
