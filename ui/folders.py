"""Where things are kept. An upgrade deletes the plugin's folder, so nothing is written there."""

from __future__ import annotations

import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtGui import QIcon

PLUGIN = Path(__file__).parents[1]
SAMPLE = PLUGIN / "resources" / "sample.gpkg"
_SCRATCH_KEPT_S = 2 * 24 * 3600


def in_profile(name: str = "") -> Path:
    folder = Path(QgsApplication.qgisSettingsDirPath()).resolve() / "streetmatch" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch_folder() -> Iterator[str]:
    """On the profile's disk, from where a finished result moves without being copied."""
    folder = tempfile.mkdtemp(dir=in_profile("scratch"))
    try:
        yield folder
    finally:
        # On Windows, a cancelled engine holds on to its files for a moment.
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, whose file takes the place of `path` only once it is complete."""
    draft = path.with_name(f"part-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def new_draft(folder: Path, name: str = "") -> Path:
    stem = name or datetime.now().strftime("%Y-%m-%d %H.%M.%S")
    names = (f"{stem}.gpkg" if n == 1 else f"{stem} ({n}).gpkg" for n in count(1))
    return next(path for path in map(folder.joinpath, names) if not path.exists())


def delete_geopackage(path: Path) -> None:
    # Windows refuses while QGIS still has the file open. A draft then stays on the list.
    with suppress(OSError):
        for ending in ("", "-wal", "-shm"):
            path.with_name(path.name + ending).unlink(missing_ok=True)


def clear_old_scratch() -> None:
    """Remove what a crash left behind. Another QGIS may be using the recent folders."""
    for folder in in_profile("scratch").iterdir():
        if time.time() - folder.stat().st_mtime > _SCRATCH_KEPT_S:
            shutil.rmtree(folder, ignore_errors=True)


def plugin_icon() -> QIcon:
    return QIcon(str(PLUGIN / "resources" / "icons" / "streetmatch.svg"))
