"""The two environments under .dev/: the engine with the developer's tools, and QGIS."""

from __future__ import annotations

import hashlib
import importlib
import os
import re
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import ROOT, WORK

runpy.run_path(str(ROOT / "core" / "launch.py"))["import_package"]()
recipe = importlib.import_module("streetmatch.core.recipe")

ENGINE = WORK / "engine"
PLOTS = WORK / "plots"
_KERNEL = re.compile(rb"^@(\w*kernel|inlined)", re.MULTILINE)


def engine_python() -> Path:
    """The engine's environment, built as the plugin builds it, with the `dev` group added."""
    python = recipe.python_in(ENGINE)

    def build() -> None:
        for step in recipe.environment_steps(ENGINE, gpu=False):
            _run_step(step)

    def add_tools() -> None:
        install = [recipe.uv_in(ENGINE), "pip", "install", "--python", python, "--group", "dev"]
        subprocess.run(install, cwd=ROOT, check=True)

    _once(ENGINE, f"{recipe.edition()} {ROOT}", build)
    _once(ENGINE / "tools", (ROOT / "pyproject.toml").read_text(), add_tools)
    return python


def qgis_prefix(version: str) -> Path:
    """conda-forge's QGIS, with pytest inside it and pyqtgraph beside it."""
    prefix = WORK / f"qgis-{version}"
    install = [
        str(engine_python()),
        "-m",
        "devtools.conda",
        str(prefix),
        f"qgis {version}.*",
        "pytest",
    ]

    def build() -> None:
        print(f"Installing QGIS {version}", flush=True)
        subprocess.run(install, cwd=ROOT, check=True)

    _once(prefix, str(prefix), build)
    _once(PLOTS, "", lambda: _run_step(recipe.plots_step(PLOTS, numpy_version="2.0")))
    return prefix


def shared_variables() -> dict[str, str]:
    """Keeps compiled kernels and prepared streets under .dev/, out of the user's own caches."""
    # numba misses a change to a kernel that another file's kernel calls, so any change recompiles.
    sources = (path.read_bytes() for path in sorted(ROOT.glob("core/**/*.py")))
    kernels = b"".join(code for code in sources if _KERNEL.search(code))
    compiled = WORK / "numba" / hashlib.sha256(kernels).hexdigest()[:12]
    for stale in set(compiled.parent.glob("*")) - {compiled}:
        shutil.rmtree(stale, ignore_errors=True)
    return {
        "NUMBA_CACHE_DIR": str(compiled),
        "STREETMATCH_CACHE": str(WORK / "cache"),
        **os.environ,
    }


def _once(folder: Path, state: str, build: Callable[[], None]) -> None:
    """Build `folder` afresh, unless a finished build from the same `state` is there."""
    stamp = folder / f"built-{hashlib.sha256(state.encode()).hexdigest()[:12]}"
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build()
        stamp.touch()


def _run_step(step: Any) -> None:
    print(step.title, flush=True)
    failures = []
    for command in step.commands:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode == 0:
            return
        failures.append(done.stdout)
    sys.exit("\n".join([*failures, f"{step.title} failed."]))
