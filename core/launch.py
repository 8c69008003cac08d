"""`python launch.py` serves requests. With `check` it tests itself, and `train FOLDER` trains."""

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # This folder's modules must not shadow installed ones.

import importlib.util
from pathlib import Path


def import_package() -> None:
    """Import the plugin's folder as `streetmatch`: numba's cache remembers that name."""
    if "streetmatch" in sys.modules:
        return
    entry = Path(__file__).resolve().parents[1] / "__init__.py"
    spec = importlib.util.spec_from_file_location("streetmatch", entry)
    if spec is None or spec.loader is None:
        raise ImportError(f"Cannot import {entry}")
    sys.modules["streetmatch"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["streetmatch"])


if __name__ == "__main__":
    if sys.version_info < (3, 11):
        sys.exit(f"The engine needs Python 3.11 or later, not {sys.version.split()[0]}.")
    import_package()
    if sys.argv[1:2] == ["train"]:
        sys.exit(importlib.import_module("streetmatch.core.training.job").main(sys.argv[2]))
    engine = importlib.import_module("streetmatch.core.engine")
    if sys.argv[1:] == ["check"]:
        engine.check()
    else:
        engine.serve()
