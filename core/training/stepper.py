"""Take optimiser steps, keep a GPU fed, and get by with less when memory runs out."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from ...models.device import is_out_of_memory
from ..errors import ModelError
from .learner import Learner

_BATCHES_AHEAD = 4
_WARM_UP_STEPS, _WARM_UP_SHARE = 100, 0.05
_MOST_SKIPPED_STEPS = 50


class Stepper:
    def __init__(
        self, learner: Learner, device: str, rng: np.random.Generator, note: Callable[[str], None]
    ) -> None:
        self._learner, self._device, self._rng, self._note = learner, device, rng, note
        self._peak_rates = [group["lr"] for group in learner.optimiser.param_groups]
        self._batches = self._new_batches()

    def step(self, number: int, done: float) -> tuple[float, int]:
        """One step, with the share `done` of the budget spent. Gives its loss and its fixes."""
        learner = self._learner
        warm = max((number + 1) / _WARM_UP_STEPS, done / _WARM_UP_SHARE)
        factor = min(warm, 1 - done) if learner.anneals else 1.0
        for group, peak in zip(learner.optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor
        for _ in range(_MOST_SKIPPED_STEPS):
            try:
                learner.optimiser.zero_grad()
                loss, fixes = learner.backward(next(self._batches))
                norm = torch.nn.utils.clip_grad_norm_(learner.network.parameters(), 1.0)
                if norm.isfinite():
                    learner.optimiser.step()
                    return float(loss), fixes
                continue
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error) or learner.batch_size == 1:
                    raise
            # Outside the handler, whose traceback would keep the failed batch's tensors alive.
            self._halve_the_batch()
        raise ModelError("Training has diverged: its gradients are no longer numbers.")

    def close(self) -> None:
        self._batches.close()

    def _halve_the_batch(self) -> None:
        self.close()
        self._learner.batch_size //= 2
        self._learner.optimiser.zero_grad()
        torch.cuda.empty_cache()
        self._note(f"Memory ran out, so the batch was halved to {self._learner.batch_size}.")
        self._batches = self._new_batches()

    def _new_batches(self) -> Generator[Any]:
        batches = self._learner.batches(self._learner.batch_size, self._rng)
        yield from _prefetched(batches) if self._device == "cuda" else batches


def _prefetched(batches: Iterator[Any]) -> Iterator[Any]:
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, batches) for _ in range(_BATCHES_AHEAD))
        while True:
            coming.append(pool.submit(next, batches))
            yield coming.popleft().result()
