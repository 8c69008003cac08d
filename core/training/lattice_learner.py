"""Fine-tune a `lattice` model on a user's trips, and teach it their place."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch

from ...models.device import mixed_precision
from ..compiled import Array
from ..errors import ModelError
from ..matching.tokenizer import MOVE_FEATURES, NODE_FEATURES
from ..model_files import open_model
from ..place.features import PLACE_MOVE_FEATURES, PLACE_NODE_FEATURES
from ..place.knowledge import Place, place_on
from .corpus import Labelled
from .examples import Example, examples_of, join
from .learner import Lesson
from .loop import backward, new_optimiser
from .place_fit import PlaceFitter

_LEARNING_RATE = 1e-3
_EXAMPLES_IN_STAGE = 500
_FOLDS, _CPU_BATCH = 8, 6
_WITHOUT_PLACE = 0.06
_MEMORY_EPOCHS, _LEAST_MEMORY_STEPS = 4.0, 2
_EXAMPLES_FOR_HALF_THE_MEMORY = 200


class LatticeLearner:
    anneals = True

    def __init__(self, lesson: Lesson) -> None:
        start = open_model(lesson.settings.model)
        if start.about["architecture"] != "lattice":
            raise ModelError(f"A lattice model cannot start from {start.about['architecture']}.")
        self._lesson, self._arrays = lesson, start.arrays
        self._examples: list[Example] = []
        self._placeless: list[Example] = []
        self._fitter: PlaceFitter | None = None
        network = start.network
        if lesson.labels == "simulated":
            # A simulator's habits and errors are not the city's.
            place = place_on(lesson.trips.network, start.arrays) if start.arrays else None
            self._examples = self._prepared(np.arange(len(lesson.origin)), place)
        else:
            self._learn_the_place()
            network = network.widened(
                NODE_FEATURES + PLACE_NODE_FEATURES, MOVE_FEATURES + PLACE_MOVE_FEATURES
            )
        self.network = network.train().to(lesson.device)
        self.optimiser = new_optimiser(self.network, _LEARNING_RATE)
        self.batch_size = 64 if lesson.device == "cuda" else _CPU_BATCH
        self._start = [weights.detach().clone() for weights in self.network.parameters()]

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Example]:
        while True:
            has_place = not self._placeless or rng.random() > _WITHOUT_PLACE
            examples = self._examples if has_place else self._placeless
            yield join([examples[i] for i in rng.integers(len(examples), size=size)])

    def backward(self, batch: Example) -> tuple[float, int]:
        self._drift_back()
        device = self._lesson.device
        loss = backward(self.network, batch, device, mixed_precision(device) == torch.bfloat16)
        return loss, len(batch.features.anchors)

    def arrays(self) -> dict[str, Array]:
        return self._arrays

    def arrays_with(self, trips: Labelled, origin: Array) -> dict[str, Array]:
        """As `arrays`, with what these further trips show of the place."""
        if self._fitter is None:
            return self._arrays
        return self._fitter.arrays_with(PlaceFitter(trips, origin, lambda _: None))

    def _drift_back(self) -> None:
        """Decay toward the first weights: the shorter the history, the sooner it is overfitted."""
        examples = len(self._examples)
        epochs = _MEMORY_EPOCHS * examples / (examples + _EXAMPLES_FOR_HALF_THE_MEMORY)
        # Adam gets further in a step by the square root of the batch's size.
        steps = epochs * examples / math.sqrt(self.batch_size * _CPU_BATCH)
        steps = max(steps, _LEAST_MEMORY_STEPS)
        share = self.optimiser.param_groups[0]["lr"] / _LEARNING_RATE / steps
        with torch.no_grad():
            for weights, start in zip(self.network.parameters(), self._start, strict=True):
                weights.lerp_(start, share)

    def _learn_the_place(self) -> None:
        """A trip is described by what the other trips show, as a new trip will be."""
        trips, origin = self._lesson.trips, self._lesson.origin
        self._fitter = fitter = PlaceFitter(trips, origin, self._lesson.stage)
        self._arrays = fitter.arrays(np.ones(len(origin), bool))
        fold = np.unique(origin, return_inverse=True)[1] % _FOLDS
        for number in np.unique(fold):
            place = place_on(trips.network, fitter.arrays(fold != number))
            self._examples += self._prepared(np.flatnonzero(fold == number), place)
        # Some trips are shown as on a map that it has never seen, so that it copes with one.
        elsewhere = fitter.arrays(np.zeros(len(origin), bool))
        elsewhere["edge_marks"] = elsewhere["edge_marks"] + 1e6
        self._placeless = self._prepared(
            np.flatnonzero(fold < 2), place_on(trips.network, elsewhere)
        )

    def _prepared(self, trips: Array, place: Place | None) -> list[Example]:
        examples = []
        for number, example in enumerate(examples_of(self._lesson.trips.take(trips), place)):
            if number % _EXAMPLES_IN_STAGE == 0:
                self._lesson.stage("Preparing the examples")
            examples.append(example)
        return examples
