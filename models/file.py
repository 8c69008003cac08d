"""The model file: safetensors, which cannot run code, with a JSON description inside."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from .lattice import LatticeConfig, LatticeTransformer

FORMAT_VERSION = 1
BUNDLED = Path(__file__).with_name("lattice.safetensors")
_METADATA_KEY = "streetmatch"


class UnreadableModelError(ValueError):
    """The message completes the sentence "The model at PATH ..."."""


@dataclass(frozen=True)
class StoredModel:
    network: LatticeTransformer
    about: dict[str, Any]


def model_bytes(network: LatticeTransformer, about: dict[str, Any]) -> bytes:
    weights = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    about = about | {
        "format_version": FORMAT_VERSION,
        "architecture": "lattice",
        "config": asdict(network.config),
        "sha256": _digest(weights),
    }
    return safetensors.torch.save(weights, {_METADATA_KEY: json.dumps(about)})


def load_model(path: Path) -> StoredModel:
    try:
        with safetensors.safe_open(path, "pt") as stored:
            about, names = json.loads(stored.metadata()[_METADATA_KEY]), stored.keys()
            weights = {name: stored.get_tensor(name).clone() for name in names}
        if about["format_version"] > FORMAT_VERSION or about["architecture"] != "lattice":
            raise UnreadableModelError("was made by a newer StreetMatch. Upgrade to use it")
        if about["sha256"] != _digest(weights):
            raise UnreadableModelError("is damaged: its weights do not match their checksum")
        network = LatticeTransformer(LatticeConfig(**about["config"]))
        network.load_state_dict(weights)
    except (
        KeyError,
        TypeError,
        RuntimeError,
        json.JSONDecodeError,
        safetensors.SafetensorError,
    ) as error:
        raise UnreadableModelError("is damaged, or is not a StreetMatch model") from error
    return StoredModel(network.eval(), about)


def _digest(weights: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()
