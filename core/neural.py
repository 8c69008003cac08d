"""What the matchers that run a torch network share: a device, and the CPU if CUDA fails."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch

from ..models.device import choose_device, cuda_problem

_Answer = TypeVar("_Answer")


class NeuralMatcher:
    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, choose_device(device)
        self.notes: list[str] = []
        if device == "cuda" and self.device == "cpu":
            self.notes.append(f"The {name} ran on the CPU: {cuda_problem()}.")

    def _on_the_device(self, work: Callable[[str], _Answer]) -> _Answer:
        # Batches already run side by side. The setting is this worker thread's own.
        torch.set_num_threads(1)
        if self.device == "cuda":
            try:
                return work("cuda")
            except RuntimeError as error:
                if self.device == "cuda":
                    self.device, cause = "cpu", str(error).partition("\n")[0]
                    self.notes.append(f"CUDA failed, so the {self.name} ran on the CPU: {cause}")
        return work("cpu")
