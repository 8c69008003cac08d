"""Jobs that set up the engine. Nothing is used until its last step has succeeded."""

from __future__ import annotations

import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np

from ...core import recipe
from ...core.errors import StreetMatchError
from ..folders import in_profile, scratch_folder
from ..jobs import InThread, Job, Run, Stage
from ..plots import library
from . import location


class SetUpError(StreetMatchError):
    """A step of the set-up failed."""


def install_engine(gpu: bool) -> Job:
    """An engine that was set up earlier stays in use until the new one works."""
    engines = in_profile("engines")
    yield Stage("Clearing unfinished set-ups", 0, 0)
    yield InThread(lambda progress: _remove_unused(engines))
    # An environment cannot be moved, so it is built in place under a new name.
    folder = Path(tempfile.mkdtemp(prefix="", dir=engines))
    try:
        yield from _adopt(recipe.python_in(folder), recipe.environment_steps(folder, gpu))
    finally:
        unused = _unused(engines)
        threading.Thread(target=_remove, args=[unused], daemon=True).start()


def use_python(python: Path) -> Job:
    """Nothing is installed into it."""
    yield from _adopt(python, [])


def install_plots(start: float = 0) -> Job:
    with scratch_folder() as scratch:
        target = Path(scratch) / "plots"
        yield from _run([recipe.plots_step(target, np.__version__)], start, 1)
        shutil.rmtree(library.folder(), ignore_errors=True)
        target.replace(library.folder())


def _adopt(python: Path, steps: list[recipe.Step]) -> Job:
    yield from _run([*steps, recipe.check_step(python)], 0, 0.95)
    location.remember(python)
    if not library.is_installed():
        try:
            yield from install_plots(start=0.95)
        except SetUpError:
            return  # Matching works without plots, and their place offers to try again.


def _run(steps: list[recipe.Step], start: float, end: float) -> Job:
    share = (end - start) / sum(step.weight for step in steps)
    for number, step in enumerate(steps, 1):
        count = f"Step {number} of {len(steps)}. " if len(steps) > 1 else ""
        yield Stage(count + step.title, start, start)
        variables = location.child_variables(host_python=step.runs_host_python)
        for command in step.commands:
            last_lines = yield Run(command, variables)
            if last_lines is None:
                break
        else:
            cause = "\n".join(line.strip()[:300] for line in last_lines)
            raise SetUpError(f"{step.title} failed. {step.advice}".strip() + f"\n\n{cause}")
        start += share * step.weight


def _unused(engines: Path) -> list[Path]:
    python = location.engine_python()
    return [each for each in engines.iterdir() if not (python and python.is_relative_to(each))]


def _remove_unused(engines: Path) -> None:
    _remove(_unused(engines))


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
