"""What the training job asks of each architecture."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from ..compiled import Array
from ..settings import Settings
from .corpus import Labelled
from .options import TrainingOptions


@dataclass(frozen=True)
class Lesson:
    """All that a learner is built from. A resumed job builds it again from the same lesson."""

    trips: Labelled  # never the held-out ones
    origin: Array  # by trip: thinnings of one trace share a number
    labels: str  # "reference", "hmm" or "simulated"
    options: TrainingOptions
    settings: Settings
    device: str
    stage: Callable[[str], None]  # tells the user, and raises if the job is to stop
    note: Callable[[str], None]


class Learner(Protocol):
    """The job sets the learning rate, clips, steps the optimiser and keeps the checkpoints."""

    network: torch.nn.Module  # on the lesson's device
    optimiser: torch.optim.Optimizer  # built with each group's peak learning rate
    batch_size: int  # the job halves it when memory runs out
    anneals: bool  # whether the rate warms up and then falls to zero, or stays as built

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Any]:
        """Endless. With a GPU it runs on a thread of its own, ahead of `backward`."""

    def backward(self, batch: Any) -> tuple[float | torch.Tensor, int]:
        """Leave the gradients in the network. Gives the mean loss and the number of fixes."""

    def arrays(self) -> dict[str, Array]:
        """What the model file holds besides the weights."""
