"""Send requests to the engine and pass on its replies. core/engine.py has the protocol."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qgis.PyQt.QtCore import QObject, QProcess, pyqtSignal

from ...core import recipe
from ...core.errors import StreetMatchError
from ..options import in_qgis_words
from .location import child_variables, engine_python, required_python

Progress = Callable[[float, str], None]
# The engine's and the installer's latest output, for diagnostics.
LOG: deque[str] = deque(maxlen=60)
_PATIENCE_MS = 5000


class EngineError(StreetMatchError):
    """The engine refused a request, or is not there to answer it."""


@dataclass
class _Pending:
    answered: Callable[[Any], None]
    progress: Progress | None


def logged(output: Any) -> list[str]:
    lines = [line for line in bytes(output).decode(errors="replace").splitlines() if line.strip()]
    LOG.extend(lines)
    return lines


def kill(process: QProcess) -> None:
    """End a process without hearing from it again."""
    process.blockSignals(True)
    process.kill()
    process.waitForFinished(2000)
    process.deleteLater()


class Engine(QObject):
    """Starts with its first request, and answers requests in order."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.description: dict[str, str] = {}
        self.status = "not started"
        self._process: QProcess | None = None
        self._pending: deque[_Pending] = deque()
        self._last_words = ""

    @property
    def process_id(self) -> int | None:
        return self._process.processId() if self._process else None

    def warm_up(self) -> None:
        """Start now, so that the first match does not wait for libraries to load."""
        if self._process is None and engine_python():
            self._set_status("starting…")
            self.request("start", {}, self._started)

    def request(
        self,
        command: str,
        arguments: dict[str, Any],
        answered: Callable[[Any], None],
        progress: Progress | None = None,
    ) -> None:
        """`answered` gets the result, or an EngineError."""
        self._pending.append(_Pending(answered, progress))
        if self._process is None:
            self._launch()
        if self._process is not None:
            request = {"command": command, "arguments": arguments}
            self._process.write(json.dumps(request, default=str).encode() + b"\n")

    def call(
        self, command: str, arguments: dict[str, Any], progress: Progress, check: Callable[[], None]
    ) -> Any:
        """Wait for the result, in a thread with no event loop. `check` raises to give up."""
        answers: list[Any] = []
        self.request(command, arguments, answers.append, progress)
        while not answers and self._process is not None:
            self._process.waitForReadyRead(100)
            check()
        if isinstance(answers[0], EngineError):
            raise answers[0]
        return answers[0]

    def stop(self) -> None:
        """Requests under way get no answer."""
        process, self._process = self._process, None
        self._pending.clear()
        if process is not None:
            kill(process)
        self._set_status("not started")

    def let_finish(self) -> None:
        """Give a change to a file a moment to end, as `stop` would leave it half done."""
        if self._process is not None:
            self._process.blockSignals(True)
            self._process.closeWriteChannel()
            self._process.waitForFinished(_PATIENCE_MS)

    def _launch(self) -> None:
        try:
            python = required_python()
        except StreetMatchError as error:
            self._fail(str(error))
            return
        self._last_words = ""
        self._process = process = QProcess(self)
        process.setProcessEnvironment(child_variables())
        process.readyReadStandardOutput.connect(self._read_replies)
        process.readyReadStandardError.connect(self._read_log)
        process.finished.connect(self._ended)
        process.start(str(python), [str(recipe.LAUNCHER)])
        if not process.waitForStarted():
            self._fail(f"The engine's Python, {python}, cannot be run: {process.errorString()}.")

    def _read_replies(self) -> None:
        while self._process is not None and self._process.canReadLine():
            line = bytes(self._process.readLine())
            if not line.startswith(b'{"') or not self._pending:
                logged(line)
                continue
            reply = json.loads(line)
            if "progress" not in reply:
                answer = reply.get("result")
                if "error" in reply:
                    answer = EngineError(in_qgis_words(reply["error"]))
                self._pending.popleft().answered(answer)
            elif self._pending[0].progress:
                self._pending[0].progress(reply["progress"], reply["stage"])

    def _read_log(self) -> None:
        if self._process is not None and (lines := logged(self._process.readAllStandardError())):
            self._last_words = lines[-1]

    def _ended(self, code: int, how: QProcess.ExitStatus) -> None:
        self._read_log()
        if how == QProcess.ExitStatus.CrashExit:
            cause = "it crashed or was killed, which a lack of memory can cause."
        else:
            cause = self._last_words or f"it ended with code {code}."
        self._fail(f"The engine stopped: {cause} It starts again with the next job.")

    def _fail(self, message: str) -> None:
        waiting = list(self._pending)
        self.stop()
        self._set_status("stopped")
        for request in waiting:
            request.answered(EngineError(message))

    def _started(self, answer: Any) -> None:
        if isinstance(answer, EngineError):
            LOG.append(str(answer))
            self._set_status("failed to start")
        else:
            self.description = answer
            self._set_status(answer["device"])

    def _set_status(self, status: str) -> None:
        self.status = status
        self.changed.emit()
