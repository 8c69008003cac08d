"""The process that QGIS talks to. Requests and replies are JSON, one object a line.

A request is {"command", "arguments"}. Any number of {"progress", "stage"} follow it, then one
{"result"} or {"error"}. Data travels in files. The engine ends when its input does.
"""

from __future__ import annotations

import inspect
import json
import os
import platform
import sys
import traceback
from collections.abc import Callable
from importlib import import_module, metadata
from typing import Any

from .errors import StreetMatchError
from .settings import Settings

# Imported on demand, so that a missing library is reported and saving does not wait for torch.
_COMMANDS = {
    "start": (".engine", "start"),
    "try_seq2seq": (".engine", "try_seq2seq"),
    "match": (".review.jobs", "match"),
    "evaluate": (".review.jobs", "evaluate"),
    "adopt": (".review.jobs", "adopt"),
    "revise": (".review.jobs", "revise"),
    "summarise": (".review.summaries", "summarise"),
    "save": (".review.saving", "save_copy"),
    "fit_costs": (".costs.requests", "fit"),
    "describe_costs": (".costs.requests", "describe"),
    "route_by_costs": (".costs.requests", "route"),
    "style": (".review.saving", "store_styles"),
}
_LIBRARIES = ("torch", "numba", "numpy", "pandas", "geopandas", "shapely", "pyogrio", "pyproj")


def start() -> dict[str, Any]:
    """Get ready to match, and describe this environment."""
    from ..models.device import describe_device
    from .job import warm_up

    warm_up()
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {"device": describe_device(), "Python": platform.python_version(), **versions}


def try_seq2seq() -> None:
    from ..models.about import SAMPLE_SEQ2SEQ
    from .job import SAMPLE, match_in_memory

    match_in_memory(SAMPLE, SAMPLE, Settings(model=str(SAMPLE_SEQ2SEQ)))


def check() -> None:
    """Set-up's last step. It also compiles what only the paper's models use."""
    for command in ("start", "try_seq2seq"):
        reply = answer({"command": command, "arguments": {}}, lambda fraction, stage: None)
        if "error" in reply:
            sys.exit(reply["error"])


def serve() -> None:
    # Whatever a library prints goes to the log, and cannot be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(**reply: Any) -> None:
        try:
            print(json.dumps(reply, default=lambda number: number.item()), file=replies)
        except OSError:
            sys.exit("QGIS has gone.")

    for line in sys.stdin:
        send(**answer(json.loads(line), lambda done, stage: send(progress=done, stage=stage)))


def answer(request: dict[str, Any], progress: Callable[[float, str], None]) -> dict[str, Any]:
    try:
        module, name = _COMMANDS[request["command"]]
        command = getattr(import_module(module, __package__), name)
        arguments = dict(request["arguments"])
        if "settings" in arguments:
            arguments["settings"] = Settings(**arguments["settings"])
        if "progress" in inspect.signature(command).parameters:
            arguments["progress"] = progress
        return {"result": command(**arguments)}
    except StreetMatchError as error:
        return {"error": str(error)}
    except ImportError as error:
        return {"error": f"The engine's Python cannot load a library that it needs: {error}."}
    except MemoryError:
        return {"error": "The engine ran out of memory. Match fewer points at a time."}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"StreetMatch has a fault: {error!r}. Please report it with Diagnostics."}
