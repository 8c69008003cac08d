"""The plugin as it is shipped: its files, as a folder or a zip."""

from __future__ import annotations

import shutil
import zipfile
from pathlib import Path

from . import ROOT

_SHIPPED = (
    "__init__.py plugin.py metadata.txt requirements.txt LICENSE README.md CHANGELOG.md "
    "core/**/*.py ui/**/*.py models/**/*.py models/*.safetensors models/*.md "
    "resources/sample* resources/icons/*.svg docs/*.md docs/images/*.png"
)


def shipped_files() -> dict[str, Path]:
    """Each file by its name inside the zip."""
    paths = sorted(path for pattern in _SHIPPED.split() for path in ROOT.glob(pattern))
    return {f"streetmatch/{path.relative_to(ROOT).as_posix()}": path for path in paths}


def write_zip(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, path in shipped_files().items():
            archive.write(path, name)
    return target


def write_folder(parent: Path) -> Path:
    """Keeps the files' times, by which numba and mypy know that their caches still hold."""
    shutil.rmtree(parent / "streetmatch", ignore_errors=True)
    for name, path in shipped_files().items():
        (parent / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, parent / name)
    return parent / "streetmatch"
