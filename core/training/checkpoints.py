"""The files that let a run go on: its labelled trips, its weights and the optimiser's state."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ...models.file import UnreadableModelError, sealed, unsealed
from ..compiled import Array
from ..errors import InputError
from ..outputs import replacing
from ..streets.network import Network
from .learner import Learner
from .material import Material, streets_digest


@dataclass
class Position:
    """How far a run has come, over all the times that it was resumed."""

    step: int = 0
    fixes: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    preparing_s: float = 0.0


def write_whole(path: Path, content: bytes) -> None:
    """After a kill or a power cut, the path holds the old content or the new."""
    with replacing(path, overwrite=True) as draft, draft.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def save_material(path: Path, material: Material, labels: str, network: Network) -> None:
    about = {"labels": labels, "streets": streets_digest(network)}
    write_whole(path, sealed(vars(material), about))


def load_material(path: Path, network: Network) -> tuple[Material, str]:
    arrays, about = _read(path)
    if about["streets"] != streets_digest(network):
        raise InputError("The streets have changed since this run began, so it cannot go on.")
    return Material(**arrays), about["labels"]


def save_checkpoint(path: Path, learner: Learner, position: Position) -> None:
    tensors = {f"network/{name}": value for name, value in learner.network.state_dict().items()}
    for number, state in learner.optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": value for name, value in state.items()}
    arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
    write_whole(path, sealed(arrays, {"position": asdict(position)}))


def load_checkpoint(path: Path, learner: Learner) -> Position:
    arrays, about = _read(path)
    owners: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in arrays.items():
        owner, _, name = key.partition("/")
        owners[owner][name] = torch.from_numpy(value)
    try:
        learner.network.load_state_dict(owners.pop("network"))
    except RuntimeError as error:
        raise InputError(f"{path} does not fit this release's model. Start a new run.") from error
    state = {int(number): values for number, values in owners.items()}
    learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": state})
    return Position(**about["position"])


def _read(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    try:
        return unsealed(path)
    except (OSError, UnreadableModelError) as error:
        raise InputError(f"{path} is damaged, so the run cannot go on. Start anew.") from error
