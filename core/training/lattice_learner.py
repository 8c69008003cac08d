"""Fine-tune a `lattice` model on a user's trips."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch

from ..compiled import Array
from ..errors import ModelError
from ..model_files import open_model
from ..transformer import as_tokens
from .examples import Example, examples_of, join
from .labels import loss_and_gradient
from .learner import Lesson

_LEARNING_RATE = 1e-3
_EXAMPLES_IN_STAGE = 500


class LatticeLearner:
    anneals = True

    def __init__(self, lesson: Lesson) -> None:
        start = open_model(lesson.settings.model)
        if start.about["architecture"] != "lattice":
            raise ModelError(f"A lattice model cannot start from {start.about['architecture']}.")
        self.network, self._device = start.network.train().to(lesson.device), lesson.device
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), _LEARNING_RATE, (0.9, 0.98), weight_decay=0.0, fused=True
        )
        self.batch_size = 64 if lesson.device == "cuda" else 6
        self._examples: list[Example] = []
        for example in examples_of(lesson.trips):
            if len(self._examples) % _EXAMPLES_IN_STAGE == 0:
                lesson.stage("Preparing the examples")
            self._examples.append(example)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Example]:
        while True:
            yield join([self._examples[i] for i in rng.integers(len(self._examples), size=size)])

    def backward(self, batch: Example) -> tuple[float, int]:
        corrections = self.network(as_tokens(batch.features, self._device))
        scores = batch.hmm_scores + corrections.detach().cpu().numpy()
        loss, gradient = loss_and_gradient(batch.dag, scores, batch.faults)
        anchors = len(batch.features.anchors)
        corrections.backward(torch.from_numpy(gradient / anchors).to(self._device))
        return loss / anchors, anchors

    def arrays(self) -> dict[str, Array]:
        return {}
