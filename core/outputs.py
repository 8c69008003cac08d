"""Write a file whole or not at all, and never over an input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import OutputError
from .gdal_layers import GDAL_ERRORS, require_plain_name


def refuse_to_replace(output: Path, *inputs: object) -> None:
    output = output.expanduser()
    paths = [Path(path).expanduser() for path in inputs if isinstance(path, str | os.PathLike)]
    for path in paths:
        if path.exists() and output.exists() and output.samefile(path):
            raise OutputError(f"{output} is one of the inputs. Choose another name for the output.")


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Give a path in a scratch folder; what is written there replaces `path` only on success."""
    path = Path(path).expanduser().absolute()
    if path.suffix.lower() == ".gpkg":
        require_plain_name(path, OutputError)
    if path.exists() and not overwrite:
        raise OutputError(f"{path} already exists. Choose another name, or use --overwrite.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".streetmatch-", dir=path.parent) as folder:
            draft = Path(folder) / path.name
            yield draft
            # SQLite would replay an old file's journal into the new one.
            for journal in ("-wal", "-shm"):
                path.with_name(path.name + journal).unlink(missing_ok=True)
            draft.replace(path)
    except (OSError, *GDAL_ERRORS) as error:
        raise OutputError(f"{path} cannot be written: {error}") from error
