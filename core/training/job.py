"""The training job. The dialog, Processing, the command line and the Python API all run this."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, ModelError, OutputError, StreetMatchError
from ..settings import settings_from
from .options import TrainingOptions
from .run_folder import Request, RunFolder, Stopped, folder_for

if TYPE_CHECKING:
    from ..files import Source

_RENEWABLE = ("max_minutes", "epochs", "batch_size")
_OUT_OF_MEMORY = (
    "Training ran out of memory. Choose a smaller size, close other programs that use the GPU, "
    "or train on the CPU."
)


def train(
    streets: Source,
    points: Source | None = None,
    *,
    output: str | os.PathLike[str],
    reference: Source | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[float, str], None] | None = None,
    **options: Any,
) -> dict[str, Any] | None:
    """Train a model, write it to `output`, and return the summary.

    Each input is a GeoDataFrame or a path. `options` are those of `streetmatch train`, such as
    `architecture="seq2seq"` or `max_minutes=10`. A job stopped before its first step gives None.
    """
    from ..outputs import refuse_to_replace

    names = {field.name for field in fields(TrainingOptions)}
    chosen = {name: options.pop(name) for name in names & options.keys()}
    settings, output = settings_from(options), Path(output).expanduser().absolute()
    refuse_to_replace(output, streets, points, reference, settings.model)
    run = RunFolder(folder_for(output))
    inputs = streets, points, reference
    if resume:
        _require_the_same(chosen, run.request().options)
        renewed = {name: chosen.get(name) for name in _RENEWABLE}
        run.resume(output=output, device=options.get("device"), threads=settings.threads, **renewed)
        return execute(run, inputs, progress)
    training = TrainingOptions(**chosen)
    training.labels_for(points is not None, reference is not None)
    _require_room(output, run, overwrite)
    settings = replace(settings, model=_path(settings.model))
    paths = (_path(streets), _path(points), _path(reference))
    with run.replaced(Request(*paths, str(output), training, settings)):
        return execute(run, inputs, progress)


def main(folder: str) -> int:
    """Run the job that a run folder asks for, as a process of its own."""
    run = RunFolder(folder)
    try:
        request = run.request()
        with stopping_on_signals(run):
            execute(run, (request.streets, request.points, request.reference))
    except StreetMatchError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def execute(
    run: RunFolder,
    inputs: tuple[Source | None, Source | None, Source | None],
    progress: Callable[[float, str], None] | None = None,
) -> dict[str, Any] | None:
    with run.held():
        began = time.monotonic()
        run.record("stage", stage="Loading the libraries")
        try:
            summary = _attempt(run, inputs, began, progress or (lambda done, stage: None))
        except Stopped:
            summary = None
        except StreetMatchError as error:
            run.record("failed", error=str(error))
            raise
        except Exception as error:
            run.record("failed", error=f"Training failed: {error!r}. The run's log.txt has more.")
            with run.log.open("a", encoding="utf-8") as log:
                traceback.print_exc(file=log)
            raise
        run.record("finished" if summary and not summary["stopped"] else "stopped", summary=summary)
    return summary


@contextmanager
def stopping_on_signals(run: RunFolder) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM stops the job in good order, and a second ends it at once."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        run.request_stop()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _attempt(
    run: RunFolder,
    inputs: tuple[Source | None, Source | None, Source | None],
    began: float,
    progress: Callable[[float, str], None],
) -> dict[str, Any]:
    # Imported late, so that the job holds its lock while torch loads.
    from ...models.device import is_out_of_memory
    from .trainer import Trainer

    streets, points, reference = inputs
    if streets is None:
        raise InputError("This run was given its streets in Python. Resume it from there.")
    for half_written in run.folder.glob(".streetmatch-*"):
        shutil.rmtree(half_written, ignore_errors=True)
    try:
        return Trainer(run, (streets, points, reference), began, progress).train()
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise ModelError(_OUT_OF_MEMORY) from error
        raise


def _require_room(output: Path, run: RunFolder, overwrite: bool) -> None:
    if output.is_dir():
        raise OutputError(f"{output} is a folder. Name a file, such as city.safetensors.")
    if overwrite:
        return
    if run.checkpoint.exists():
        raise OutputError(
            f"{run.folder} holds an earlier run. Go on with --resume, or discard it with "
            "--overwrite."
        )
    if output.exists():
        raise OutputError(f"{output} already exists. Choose another name, or use --overwrite.")


def _require_the_same(chosen: dict[str, Any], options: TrainingOptions) -> None:
    for name, value in asdict(options).items():
        if name not in _RENEWABLE and chosen.get(name, value) != value:
            raise InputError(f"The run began with {name} {value}, which resuming cannot change.")


def _path(source: Source | None) -> str | None:
    is_path = isinstance(source, str | os.PathLike)
    return str(Path(source).expanduser().absolute()) if is_path else None  # type: ignore[arg-type]
