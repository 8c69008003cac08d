"""The transformer as a matcher."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..models.device import choose_device, cuda_problem
from ..models.file import BUNDLED, StoredModel, UnreadableModelError, load_model
from ..models.lattice import LatticeTransformer, Tokens
from .compiled import Array
from .errors import ModelError
from .matching.decode import Decoded, decode
from .matching.lattice import Lattice
from .matching.tokenizer import Features, tokenize
from .streets.network import Network


def as_tokens(features: Features, device: str) -> Tokens:
    tensors = (torch.from_numpy(array).to(device) for array in features)
    return Tokens(*(values.float() if values.is_floating_point() else values for values in tensors))


def corrections_to_scores(model: LatticeTransformer, features: Features, device: str) -> Array:
    with torch.inference_mode():
        corrections = model(as_tokens(features, device)).cpu().numpy()
    # A lone fix gives the model nothing to read.
    is_lone = np.bincount(features.anchor_run)[features.anchor_run] == 1
    corrections[is_lone[features.node_anchor][features.target]] = 0.0
    return np.asarray(corrections)


class Transformer:
    name = "transformer"

    def __init__(self, model: str | None, device: str) -> None:
        self._path = Path(model).expanduser() if model else BUNDLED
        self.device = choose_device(device)
        self.notes = []
        if device == "cuda" and self.device == "cpu":
            self.notes.append(f"The transformer ran on the CPU: {cuda_problem()}.")
        self._on_cpu = self._load("cpu")

    def match(self, network: Network, lattice: Lattice) -> Decoded:
        scores = lattice.hmm_scores
        if len(scores):
            scores = scores + self._corrections(tokenize(network.graph, lattice))
        return decode(network.graph, lattice, scores)

    def describe(self) -> dict[str, Any]:
        about = self._on_cpu.about
        file = "bundled" if self._path == BUNDLED else str(self._path)
        return {"file": file, "architecture": about["architecture"], "sha256": about["sha256"]}

    def _corrections(self, features: Features) -> Array:
        # Batches already run side by side. The setting is this worker thread's own.
        torch.set_num_threads(1)
        if self.device == "cuda":
            try:
                return corrections_to_scores(self._load("cuda").network, features, "cuda")
            except RuntimeError as error:
                if self.device == "cuda":
                    self.device, cause = "cpu", str(error).partition("\n")[0]
                    self.notes.append(f"CUDA failed, so the transformer ran on the CPU: {cause}")
        return corrections_to_scores(self._on_cpu.network, features, "cpu")

    def _load(self, device: str) -> StoredModel:
        try:
            return _stored(self._path, self._path.stat().st_mtime_ns, device)
        except OSError as error:
            raise ModelError(f"The model at {self._path} cannot be opened: {error}") from error
        except UnreadableModelError as error:
            raise ModelError(f"The model at {self._path} {error}.") from error


@functools.lru_cache(maxsize=4)
def _stored(path: Path, modified_ns: int, device: str) -> StoredModel:
    stored = load_model(path)
    stored.network.to(device)
    return stored
