"""The commands that build the engine's environment. Standard library only: QGIS imports this."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

LAUNCHER = Path(__file__).with_name("launch.py")
REQUIREMENTS = Path(__file__).parents[1] / "requirements.txt"
_TORCH = "torch==2.13.0"
_PYTHON = "3.11"
_WINDOWS = os.name == "nt"


@dataclass(frozen=True)
class Step:
    """The commands are alternatives, tried in order until one succeeds."""

    title: str
    commands: list[list[str | Path]]
    weight: int = 1
    runs_host_python: bool = False
    advice: str = "Check the connection, the proxy in QGIS's network options, and free disk space."


def edition() -> str:
    """Changes when an environment built earlier no longer meets the requirements."""
    return hashlib.sha256(" ".join(REQUIREMENTS.read_text().split()).encode()).hexdigest()[:12]


def python_in(folder: Path) -> Path:
    return folder / "env" / ("Scripts/python.exe" if _WINDOWS else "bin/python")


def uv_in(folder: Path) -> Path:
    return folder / "uv" / "bin" / ("uv.exe" if _WINDOWS else "uv")


def environment_steps(folder: Path, gpu: bool) -> list[Step]:
    """Build an environment in `folder`. pip stands in for uv where only a mirror is reachable."""
    uv, python = uv_in(folder), python_in(folder)
    with_uv: list[str | Path] = [uv, "pip", "install", "--compile-bytecode", "--python", python]
    with_pip: list[str | Path] = [python, "-m", "pip", "install", "--no-input"]
    create: list[str | Path] = [uv, "venv", "--no-project", "--clear", folder / "env"]
    return [
        _host_pip_step("Fetching the installer", folder / "uv", "uv"),
        Step(
            "Preparing Python",
            [[*create, "--python", version] for version in (_PYTHON, f">={_PYTHON}")],
            advice=f"Install Python {_PYTHON} or later, or check the connection.",
        ),
        Step(
            "Adding pip",
            [[python, "-m", "ensurepip"], [uv, "pip", "install", "--python", python, "pip"]],
        ),
        Step(
            "Installing PyTorch",
            [
                [*with_uv, f"--torch-backend={'auto' if gpu else 'cpu'}", _TORCH],
                [*with_pip, _TORCH],
            ],
            weight=20 if gpu else 6,
        ),
        Step(
            "Installing the geographic libraries",
            [[*install, "-r", REQUIREMENTS] for install in (with_uv, with_pip)],
            weight=4,
        ),
    ]


def plots_step(folder: Path, numpy_version: str) -> Step:
    """Put pyqtgraph alone in `folder`, in a release that suits the host's Python and numpy."""
    numpy = tuple(int(number) for number in numpy_version.split(".")[:2])
    recent = sys.version_info[:2] >= (3, 10) and numpy >= (1, 25)
    packages = ("pyqtgraph==0.14.*", "colorama") if recent else ("pyqtgraph<0.13.4",)
    return _host_pip_step("Installing the plotting library", folder, *packages)


def check_step(python: Path) -> Step:
    return Step(
        "Compiling the matcher and trying it on the sample",
        [[python, LAUNCHER, "check"]],
        weight=8,
        advice="",
    )


def _host_pip_step(title: str, target: Path, *packages: str) -> Step:
    options = ["install", "--no-input", "--no-deps", "--upgrade", "--target", str(target)]
    return Step(
        title,
        [[*pip, *options, *packages] for pip in _host_pips()],
        runs_host_python=True,
        advice="It needs pip (the python3-pip package on Debian and Ubuntu) and a connection. "
        "A proxy is taken from QGIS's network options.",
    )


def _host_pips() -> list[list[str | Path]]:
    """Ways to run pip. Inside QGIS, `sys.executable` may be QGIS itself, and pip may be absent."""
    prefix, beside = Path(sys.prefix), Path(sys.executable).parent
    places = [prefix / "python.exe", prefix / "bin/python3", beside / "bin/python3"]
    places += [beside / "python", Path(shutil.which("python3") or "python3")]
    python = next((place for place in places if place.is_file()), places[-1])
    if importlib.util.find_spec("pip"):
        return [[python, "-m", "pip"]]
    wheels = (Path(os.__file__).parent / "ensurepip" / "_bundled").glob("pip-*.whl")
    return [[python, wheel / "pip"] for wheel in wheels] or [[python, "-m", "pip"]]
