"""Which Python is the engine, and the variables that a child process starts with."""

from __future__ import annotations

import json
import os
from pathlib import Path
from urllib.parse import quote, urlsplit

from qgis.core import QgsApplication, QgsNetworkAccessManager
from qgis.PyQt.QtCore import QProcessEnvironment
from qgis.PyQt.QtNetwork import QNetworkProxy

from ...core import recipe
from ...core.errors import InputError
from ..folders import in_profile

OVERRIDE = "STREETMATCH_PYTHON"
_QGIS_OWN = ("PYTHON", "PROJ_", "GDAL_", "GEOTIFF_", "QT_", "VIRTUAL_ENV", "__PYVENV_")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def engine_python() -> Path | None:
    """None until a set-up has finished, and again when a new release needs other libraries."""
    if os.environ.get(OVERRIDE):
        return Path(os.environ[OVERRIDE])
    try:
        record = json.loads(_record().read_bytes())
    except (OSError, ValueError):
        return None
    python = Path(record["python"])
    return python if record["edition"] == recipe.edition() and python.exists() else None


def required_python() -> Path:
    if (python := engine_python()) is None:
        raise InputError("The engine is not set up. Open the StreetMatch dock to set it up.")
    return python


def remember(python: Path) -> None:
    draft = _record().with_suffix(".part")
    draft.write_text(json.dumps({"version": 1, "python": str(python), "edition": recipe.edition()}))
    draft.replace(_record())


def child_variables(*, host_python: bool = False) -> QProcessEnvironment:
    """Only QGIS's own Python may see QGIS's libraries."""
    variables = QProcessEnvironment.systemEnvironment()
    if not host_python:
        _remove_qgis(variables)
    defaults = {
        "NUMBA_CACHE_DIR": in_profile("compiled"),
        "STREETMATCH_CACHE": in_profile("cache"),
        # Proxies that inspect traffic have their certificate in the system's store.
        "UV_NATIVE_TLS": 1,
        "UV_NO_CACHE": 1,
        "PIP_NO_CACHE_DIR": 1,
    }
    for name, value in defaults.items():
        variables.insert(name, variables.value(name, str(value)))
    for name, value in {"PYTHONUTF8": "1", "NO_COLOR": "1", **_proxy_variables()}.items():
        variables.insert(name, value)
    return variables


def _record() -> Path:
    return in_profile() / "engine.json"


def _remove_qgis(variables: QProcessEnvironment) -> None:
    for name in variables.keys():  # noqa: SIM118
        if name.upper().startswith(_QGIS_OWN):
            variables.remove(name)
    home = Path(variables.value("OSGEO4W_ROOT", QgsApplication.prefixPath()))
    if home in (Path("/usr"), Path("/usr/local")):
        return
    for name in filter(variables.contains, _SEARCH_PATHS):
        entries = variables.value(name).split(os.pathsep)
        kept = [entry for entry in entries if not Path(entry).is_relative_to(home)]
        variables.insert(name, os.pathsep.join(kept))


def _proxy_variables() -> dict[str, str]:
    network = QgsNetworkAccessManager.instance()
    proxy = network.fallbackProxy()
    if not proxy.hostName():
        return {}
    scheme = "socks5" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@"
    address = f"{scheme}://{login if proxy.user() else ''}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(urlsplit(url).hostname or url for url in network.noProxyList())
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
    return {**variables, **{name.upper(): value for name, value in variables.items()}}
