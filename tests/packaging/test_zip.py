"""The rules of QGIS's plugin repository."""

import configparser
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def archive():
    command = [sys.executable, "dev.py", "package"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    with zipfile.ZipFile(printed.strip()) as opened:
        yield opened


def test_the_zip_is_one_small_folder_with_all_that_the_plugin_needs(archive):
    names = archive.namelist()
    assert Path(archive.filename).stat().st_size < 25e6
    assert all(name.startswith("streetmatch/") for name in names)
    needed = (
        "__init__.py",
        "LICENSE",
        "requirements.txt",
        "core/launch.py",
        "resources/sample.gpkg",
    )
    assert {f"streetmatch/{name}" for name in needed} <= set(names)
    assert any(name.endswith(".safetensors") for name in names)
    assert not [n for n in names if any(part in n for part in ("/tests/", "/.", "__pycache__"))]
    assert b"GNU GENERAL PUBLIC LICENSE" in archive.read("streetmatch/LICENSE")


def test_the_metadata_is_complete_and_agrees_with_the_python_package(archive):
    parser = configparser.ConfigParser()
    parser.read_string(archive.read("streetmatch/metadata.txt").decode())
    metadata = parser["general"]
    assert all(metadata[key] for key in ("name", "description", "about", "author", "email"))
    assert (metadata["qgisMinimumVersion"], metadata["qgisMaximumVersion"]) == ("3.34", "4.99")
    assert f"streetmatch/{metadata['icon']}" in archive.namelist()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (metadata["version"], metadata["license"]) == (project["version"], project["license"])


def test_bandit_finds_nothing(archive, tmp_path):
    archive.extractall(tmp_path)
    command = [sys.executable, "-m", "bandit", "--quiet", "--recursive", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_qt_is_imported_through_qgis_so_that_qt6_works(archive):
    sources = {n: archive.read(n) for n in archive.namelist() if n.endswith(".py")}
    assert not [n for n, code in sources.items() if b"from PyQt" in code or b".exec_(" in code]
    assert not [n for n, code in sources.items() if "/core/" in n and b"from qgis" in code]
