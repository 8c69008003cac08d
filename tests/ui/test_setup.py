"""The set-up page, with quick steps in the place of the downloads. test_first_use.py has those."""

import os
import sys
from pathlib import Path

import pytest
from driving import click, finish, grid_points, grid_streets, press, try_match, wait_until
from qgis.core import QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtWidgets import QApplication, QDialog


@pytest.fixture
def python():
    return Path(os.environ["STREETMATCH_PYTHON"])


@pytest.fixture
def page(dock, python, monkeypatch):
    from streetmatch.ui.folders import in_profile

    monkeypatch.delenv("STREETMATCH_PYTHON")
    dock.menu_button.menu().actions()[0].trigger()
    yield dock.setup_page
    (in_profile() / "engine.json").unlink(missing_ok=True)
    monkeypatch.setenv("STREETMATCH_PYTHON", str(python))
    dock.setup_page.cpu.setChecked(True)
    dock.setup_page.left.emit()
    dock.engine.stop()


@pytest.fixture
def steps(page, python, monkeypatch):
    """Each script in this list is a way to do the set-up's one step, in the engine's folder."""
    from streetmatch.core import recipe

    scripts = []

    def environment_steps(folder, gpu):
        start = f"import os, sys, time; os.chdir({str(folder)!r}); open('gpu-{gpu}', 'w');"
        return [recipe.Step("Fetching", [[python, "-c", start + script] for script in scripts])]

    monkeypatch.setattr(recipe, "environment_steps", environment_steps)
    monkeypatch.setattr(recipe, "python_in", lambda folder: folder / "python")
    monkeypatch.setattr(recipe, "check_step", lambda _: recipe.Step("Checking", [[python, "-V"]]))
    return scripts


def engine_files():
    from streetmatch.ui.folders import in_profile

    return sorted(path.name for path in in_profile("engines").glob("*/*"))


def engine_in_use():
    from streetmatch.ui.engine.location import engine_python

    return engine_python()


def test_a_failed_set_up_names_the_cause_leaves_nothing_and_can_be_tried_again(dock, page, steps):
    steps[:] = ["sys.exit('No space left on device')"]
    click(page.start)
    error = finish(dock)
    assert "Fetching failed" in error
    assert "No space left on device" in error
    assert engine_in_use() is None
    wait_until(lambda: not engine_files(), 10)

    steps.append("open('python', 'w')")
    assert page.start.text() == "Try again"
    press(dock, page.start)
    assert engine_in_use().name == "python"
    assert dock.match_tab.isVisible()


def test_cancelling_a_second_set_up_keeps_the_first_engine(dock, page, steps):
    steps[:] = ["open('python', 'w')"]
    press(dock, page.start)
    first = engine_in_use()

    dock.menu_button.menu().actions()[0].trigger()
    steps[:] = ["print('Downloading torch', flush=True); time.sleep(60)"]
    page.gpu.setChecked(True)
    click(page.start)
    wait_until(lambda: "Downloading torch" in dock.status.full_text)
    assert "gpu-True" in engine_files()
    click(dock.cancel)

    assert engine_in_use() == first
    wait_until(lambda: engine_files() == ["gpu-False", "python"], 10)


def test_an_existing_python_is_checked_before_it_is_used(dock, page, python):
    click(page.existing)
    page.python.setFilePath(str(Path(sys.prefix) / "bin" / "python3"))
    click(page.start)
    assert "cannot load a library" in finish(dock)
    assert engine_in_use() is None

    page.python.setFilePath(str(python))
    press(dock, page.start)
    assert engine_in_use() == python
    assert try_match(dock, grid_streets(), grid_points()) is None


def test_a_missing_python_is_named(dock, page, monkeypatch, tmp_path):
    monkeypatch.setenv("STREETMATCH_PYTHON", str(tmp_path / "gone"))
    dock.engine.stop()
    page.left.emit()
    assert f"{tmp_path / 'gone'}, cannot be run" in try_match(dock, grid_streets(), grid_points())


def test_children_get_qgiss_proxy_but_none_of_its_libraries(dock):
    from streetmatch.ui.engine.location import child_variables

    settings, network = QgsSettings(), QgsNetworkAccessManager.instance()
    proxy = {"Enabled": True, "Type": "HttpProxy", "Host": "localhost", "Port": "3128"}
    for name, value in {**proxy, "User": "ann", "Password": "p@ss"}.items():
        settings.setValue(f"proxy/proxy{name}", value)
    network.setupDefaultProxyAndCache()
    variables = child_variables()
    settings.remove("proxy")
    network.setupDefaultProxyAndCache()

    assert variables.value("HTTPS_PROXY") == "http://ann:p%40ss@localhost:3128"
    assert not {"PYTHONPATH", "PROJ_DATA", "GDAL_DATA"} & set(variables.keys())
    assert os.environ["QGIS_PREFIX_PATH"] not in variables.value("PATH")


def test_diagnostics_can_be_copied(dock):
    wait_until(lambda: dock.engine.description or dock.engine.warm_up())
    dock.menu_button.menu().actions()[1].trigger()
    dialog = dock.findChildren(QDialog)[-1]
    click(dialog.copy)
    dialog.accept()
    report = QApplication.clipboard().text()
    assert all(f"{name}: " in report for name in ("StreetMatch", "QGIS", "torch", "device"))
    assert str(Path.home()) not in report
