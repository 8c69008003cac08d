"""Fit the HMM's defaults: python -m streetmatch.core.training.tune_hmm DATA --real PLACE..."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from ..compiled import Array
from ..matching.hmm import Tuning
from ..matching.lattice import LatticeBuilder, adapt_to_each_run
from .corpus import Corpus, Labelled
from .labels import label_moves, loss_and_gradient

# These shape the first pass, or say what a user should see, and the labels judge neither.
_FIXED = ("first_noise_gain", "speeding", "off", "leave", "broken", "sharpness")
_FITTED = [name for name in Tuning._fields if name not in _FIXED]
_PULL_TO_START = 0.002


def fit(sets: Sequence[Labelled], start: Tuning, iterations: int) -> Tuning:
    """Maximise the likelihood of the true routes, on lattices that were built with `start`."""
    lattices = [LatticeBuilder(one.network, start).build(one.fixes) for one in sets]
    labels = [
        label_moves(one.network, lattice, one.truth)
        for one, lattice in zip(sets, lattices, strict=True)
    ]
    anchors = sum(len(lattice.anchors.records) for lattice in lattices)

    def tuning_at(change: Array) -> Tuning:
        factors = zip(_FITTED, np.exp(change).tolist(), strict=True)
        tuning = start._replace(**{name: getattr(start, name) * by for name, by in factors})
        return tuning._replace(local_share=min(tuning.local_share, 1.0))

    def loss(change: Array) -> float:
        total = 0.0
        for one, lattice, faults in zip(sets, lattices, labels, strict=True):
            copy = lattice._replace(
                anchors=lattice.anchors._replace(records=lattice.anchors.records.copy()),
                hmm_scores=lattice.hmm_scores.copy(),
            )
            adapt_to_each_run(one.network.graph, copy, tuning_at(change))
            total += loss_and_gradient(copy.dag, copy.hmm_scores, faults)[0]
        return float(total / anchors + _PULL_TO_START * change @ change)

    options = {"maxiter": iterations, "eps": 1e-3}
    return tuning_at(minimize(loss, np.zeros(len(_FITTED)), method="L-BFGS-B", options=options).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--real", nargs="*", default=[], metavar="PLACE")
    arguments = parser.parse_args()
    corpus = Corpus(arguments.data, arguments.real)
    sets = [*corpus.simulated(180, seed=1), *corpus.real(2, seed=1, held_out=False)]
    tuning = Tuning()
    for _ in range(3):
        tuning = fit(sets, tuning, iterations=10)
        print({name: float(f"{value:.3g}") for name, value in tuning._asdict().items()}, flush=True)


if __name__ == "__main__":
    main()
