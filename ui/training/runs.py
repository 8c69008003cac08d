"""The user's training runs. Each is a folder in the profile, and a process that outlives QGIS."""

from __future__ import annotations

import re
import shutil
from itertools import count
from pathlib import Path

from qgis.PyQt.QtCore import QIODevice, QProcess

from ...core import recipe
from ...core.errors import InputError
from ...core.settings import Settings
from ...core.training.options import TrainingOptions
from ...core.training.run_folder import Request, RunFolder
from ..engine.client import Progress
from ..engine.location import child_variables, required_python
from ..folders import in_profile, replacing
from ..inputs import MatchInputs

MODEL_SUFFIX = ".safetensors"
_FIT_FOR_A_FILE = re.compile(r'(?!\.)[^\\/:*?"<>|\x00-\x1f]{1,60}(?<![. ])')


def models_folder() -> Path:
    return in_profile("models")


class TrainingRun(RunFolder):
    def __init__(self, name: str) -> None:
        if not _FIT_FOR_A_FILE.fullmatch(name):
            raise InputError(
                "Give the model a name of up to 60 characters, with no dot at either end and "
                'none of \\ / : * ? " < > |'
            )
        super().__init__(in_profile("training") / name)
        self.name = name
        self.model = models_folder() / f"{name}{MODEL_SUFFIX}"

    @property
    def is_name_taken(self) -> bool:
        return self.exists() or self.model.exists()

    def start(self, inputs: MatchInputs, options: TrainingOptions, progress: Progress) -> None:
        """Copy the layers into the run's folder, so that it needs no project to be resumed."""
        if self.is_name_taken:
            raise InputError(f"You already have a model '{self.name}'. Choose another name.")
        required_python()
        options.labels_for(inputs.points is not None, inputs.reference is not None)
        self.folder.mkdir(exist_ok=True)
        try:
            files = inputs.export(self.folder, progress, lasting=True)
            files["streets"] = shutil.copyfile(files["streets"], self.folder / "streets.gpkg")
            streets, points, reference = (
                files[role] and str(files[role]) for role in ("streets", "points", "reference")
            )
            settings = Settings(**files["settings"])
            self.create(Request(streets, points, reference, str(self.model), options, settings))
        except Exception:
            self.delete()
            raise
        self.launch()

    def launch(self) -> int:
        """Returns the job's process id."""
        process = QProcess()
        process.setProgram(str(required_python()))
        process.setArguments([str(recipe.LAUNCHER), "train", str(self.folder)])
        process.setProcessEnvironment(child_variables())
        process.setWorkingDirectory(str(in_profile()))
        process.setStandardInputFile(QProcess.nullDevice())
        process.setStandardOutputFile(QProcess.nullDevice())
        process.setStandardErrorFile(str(self.log), QIODevice.OpenModeFlag.Append)
        has_started, process_id = process.startDetached()
        if not has_started:
            self.record("failed", error=f"The engine's Python, {process.program()}, cannot be run.")
        return int(process_id)

    def last_words(self) -> str:
        """The end of the log, which is all that a job leaves if it dies."""
        lines = self.log.read_text("utf-8", "replace").splitlines() if self.log.exists() else []
        return lines[-1] if lines else ""

    def copy_model(self, path: Path) -> None:
        with replacing(path) as draft:
            shutil.copyfile(self.model, draft)

    def delete(self) -> None:
        self.model.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def all_runs() -> list[TrainingRun]:
    """The latest to have been started or resumed comes first."""
    folders = sorted(in_profile("training").iterdir(), key=lambda folder: -folder.stat().st_mtime)
    runs = (TrainingRun(each.name) for each in folders if _FIT_FOR_A_FILE.fullmatch(each.name))
    return [run for run in runs if run.exists()]


def free_name(stem: str) -> str:
    names = (f"{stem} {number}" for number in count(1))
    return next(name for name in names if not TrainingRun(name).is_name_taken)
