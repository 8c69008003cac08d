"""What a model file says of itself. Standard library only: QGIS imports this."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
METADATA_KEY = "streetmatch"
BUNDLED = Path(__file__).with_name("lattice.safetensors")
SAMPLE_SEQ2SEQ = Path(__file__).parents[1] / "resources" / "sample_seq2seq.safetensors"
NOT_A_MODEL = "is damaged, or is not a StreetMatch model"
_ARCHITECTURES = ("lattice", "seq2seq", "bigru")
_LONGEST_HEADER = 100_000_000


class UnreadableModelError(ValueError):
    """The message completes the sentence "The model at PATH ..."."""


def read_about(path: Path) -> dict[str, Any]:
    """Reads the header alone, so it is quick and does not check the weights."""
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(8), "little")
        header = stream.read(size) if size < _LONGEST_HEADER else b""
    try:
        about: dict[str, Any] = json.loads(json.loads(header)["__metadata__"][METADATA_KEY])
        is_newer = about["format_version"] > FORMAT_VERSION
        is_known = about["architecture"] in _ARCHITECTURES
    except (ValueError, KeyError, TypeError) as error:
        raise UnreadableModelError(NOT_A_MODEL) from error
    if is_newer or not is_known:
        raise UnreadableModelError("was made by a newer StreetMatch. Upgrade to use it")
    return about
