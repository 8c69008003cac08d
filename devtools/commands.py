"""The command line of `dev.py`."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from . import DIST, ROOT, WORK
from .environments import engine_python, shared_variables
from .package import write_folder, write_zip
from .qgis_app import has_display, run_script

_SCRIPTS = Path(__file__).with_name("in_qgis")
_ZIP = DIST / "streetmatch.zip"
_PARTS = ("lint", "types", "engine", "ui")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 dev.py")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="open QGIS with the sample matched")
    test = commands.add_parser(
        "test", help="lint, check types, and test; pytest gets other options"
    )
    test.add_argument("--only", choices=(*_PARTS, "install"), help="run one part")
    script = commands.add_parser("script", help="run a script in QGIS, offscreen, with the plugin")
    script.add_argument("path", type=Path)
    commands.add_parser("package", help="write dist/streetmatch.zip")
    for command in (demo, test, script):
        command.add_argument("--qgis", default="3.44", help="version of QGIS (default: 3.44)")
    options, for_pytest = parser.parse_known_args()
    if for_pytest and options.command != "test":
        parser.error(f"unrecognized arguments: {' '.join(for_pytest)}")

    if options.command == "package":
        print(write_zip(_ZIP))
        return 0
    if options.command == "demo":
        return _demo(options.qgis)
    if options.command == "script":
        return _run_headless(options.path.resolve(), options.qgis)
    parts = [options.only] if options.only else _PARTS
    failed = [part for part in parts if _test(part, options.qgis, for_pytest)]
    print(f"Failed: {', '.join(failed)}" if failed else "All checks passed.")
    return bool(failed)


def _demo(version: str) -> int:
    if has_display():
        return run_script(_SCRIPTS / "demo.py", version, WORK / "demo", offscreen=False)
    DIST.mkdir(exist_ok=True)
    return _run_headless(_SCRIPTS / "demo.py", version, DEMO_OUTPUT=str(DIST))


def _test(part: str, version: str, for_pytest: list[str]) -> int:
    print(f"== {part}", flush=True)
    if part == "lint":
        return _tool("ruff", "check") | _tool("ruff", "format", "--check")
    if part == "types":
        # mypy names a package after its folder, so it reads a copy under the right name.
        copy = write_folder(WORK / "types")
        config = f"--config-file={ROOT / 'pyproject.toml'}"
        return _tool("mypy", config, copy.name, folder=copy.parent) | _tool(
            "mypy", "--explicit-package-bases", "dev.py", "devtools"
        )
    if part == "engine":
        return _tool("pytest", "-q", *for_pytest)
    chosen, variables = [], {}
    if part == "install":
        chosen, variables = ["-m", "install", "-s"], {"PLUGIN_ZIP": str(write_zip(_ZIP))}
    paths = [] if any(Path(word.split("::")[0]).exists() for word in for_pytest) else ["tests/ui"]
    # A dialog that nobody answers would hold the run for ever.
    limit = ["-o", "faulthandler_timeout=3600" if chosen else "faulthandler_timeout=600"]
    limit += ["-o", "faulthandler_exit_on_timeout=true"]
    arguments = json.dumps(["-q", *limit, *chosen, *paths, *for_pytest])
    return _run_headless(
        _SCRIPTS / "run_pytest.py",
        version,
        bare=part == "install",
        PYTEST_ARGUMENTS=arguments,
        **variables,
    )


def _tool(*arguments: str, folder: Path = ROOT) -> int:
    command = [str(engine_python()), "-m", *arguments]
    return subprocess.run(command, cwd=folder, env=shared_variables()).returncode


def _run_headless(script: Path, version: str, bare: bool = False, **variables: str) -> int:
    # QGIS would mark layers in the system's temporary folder as about to be lost.
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="profiles-", dir=WORK) as profiles:
        return run_script(
            _SCRIPTS / "headless.py",
            version,
            Path(profiles),
            offscreen=True,
            bare=bare,
            HEADLESS_SCRIPT=str(script),
            **variables,
        )
