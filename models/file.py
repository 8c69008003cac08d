"""The model file: safetensors, which cannot run code, with a JSON description inside."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from .about import (
    BUNDLED,
    FORMAT_VERSION,
    METADATA_KEY,
    NOT_A_MODEL,
    UnreadableModelError,
    read_about,
)
from .bigru import BiGru
from .lattice import LatticeConfig, LatticeTransformer
from .seq2seq import Seq2Seq
from .translator import TranslatorConfig

__all__ = ["BUNDLED", "StoredModel", "UnreadableModelError", "load_model", "model_bytes"]

_CLASSES: dict[str, tuple[Any, Any]] = {
    "lattice": (LatticeTransformer, LatticeConfig),
    "seq2seq": (Seq2Seq, TranslatorConfig),
    "bigru": (BiGru, TranslatorConfig),
}
_ARRAY = "arrays/"


@dataclass(frozen=True)
class StoredModel:
    network: Any
    about: dict[str, Any]
    arrays: dict[str, np.ndarray]  # what the model knows besides its weights


def model_bytes(
    network: Any, about: dict[str, Any], arrays: Mapping[str, np.ndarray] | None = None
) -> bytes:
    tensors = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    tensors |= {_ARRAY + name: value for name, value in (arrays or {}).items()}
    architecture = next(name for name, kinds in _CLASSES.items() if type(network) is kinds[0])
    described = {"architecture": architecture, "config": asdict(network.config)}
    return sealed(tensors, about | described | {"format_version": FORMAT_VERSION})


def load_model(path: Path) -> StoredModel:
    read_about(path)
    tensors, about = unsealed(path)
    named = [name for name in tensors if name.startswith(_ARRAY)]
    arrays = {name.removeprefix(_ARRAY): tensors.pop(name) for name in named}
    try:
        kind, config = _CLASSES[about["architecture"]]
        network = kind(config(**about["config"]))
        network.load_state_dict({name: torch.from_numpy(v) for name, v in tensors.items()})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UnreadableModelError(NOT_A_MODEL) from error
    return StoredModel(network.eval(), about, arrays)


def sealed(tensors: Mapping[str, np.ndarray], about: dict[str, Any]) -> bytes:
    """Named arrays and their description, under one checksum."""
    packed = {name: np.require(value, requirements="C") for name, value in tensors.items()}
    metadata = {METADATA_KEY: json.dumps(about | {"sha256": _digest(packed)})}
    return safetensors.numpy.save(packed, metadata)


def unsealed(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            about, names = json.loads(stored.metadata()[METADATA_KEY]), stored.keys()
            tensors = {name: stored.get_tensor(name) for name in names}
        is_whole = about["sha256"] == _digest(tensors)
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise UnreadableModelError(NOT_A_MODEL) from error
    if not is_whole:
        raise UnreadableModelError("is damaged: its content does not match its checksum")
    return tensors, about


def _digest(tensors: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
