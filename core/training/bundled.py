"""Train the bundled model: python -m streetmatch.core.training.bundled DATA --real PLACE..."""

from __future__ import annotations

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from ...models.device import choose_device, describe_device
from ...models.file import BUNDLED, model_bytes
from ...models.lattice import LatticeTransformer
from ..matching.lattice import LatticeBuilder
from ..outputs import replacing
from .corpus import Corpus
from .examples import examples_of
from .loop import mismatch, new_model, train

_REPORTS = 10
_TRUST_IN_TRAINING = 0.8  # other trips differ from those that it learned from
_VALIDATION_TRIPS, _VALIDATION_COPIES = 180, 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--real", nargs="*", default=[], metavar="PLACE")
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--trips", type=int, default=14_000, help="simulated trips for each place")
    parser.add_argument("--copies", type=int, default=30, help="thinnings of each real trip")
    parser.add_argument("--steps", type=int, default=80_000)
    parser.add_argument("--seed", type=int, default=7)
    arguments = parser.parse_args()
    corpus, seed, device = (
        Corpus(arguments.data, arguments.real),
        arguments.seed,
        choose_device("auto"),
    )
    torch.set_num_threads(1)

    examples, anchors = [], defaultdict[str, int](int)
    sources = corpus.simulated(arguments.trips, seed), corpus.real(arguments.copies, seed, False)
    for labelled in (one for source in sources for one in source):
        for example in examples_of(labelled):
            examples.append(example)
            anchors[labelled.name] += len(example.features.anchors)
        print("anchors", dict(anchors), flush=True)
    held_out = [
        *corpus.simulated(_VALIDATION_TRIPS, seed + 1),
        *corpus.real(_VALIDATION_COPIES, seed, True),
    ]
    lattices = [LatticeBuilder(one.network).build(one.fixes) for one in held_out]

    def validate(model: LatticeTransformer | None) -> dict[str, float]:
        by_name = defaultdict(list)
        for one, lattice in zip(held_out, lattices, strict=True):
            by_name[one.name].append(mismatch(model, one, lattice, device))
        return {name: round(float(np.mean(values)), 4) for name, values in by_name.items()}

    baseline = validate(None)
    print("held-out mismatch of the HMM", baseline, flush=True)
    model, began, losses = new_model(seed).to(device), time.monotonic(), []
    for step, loss in enumerate(train(model, examples, arguments.steps, seed, device), 1):
        losses.append(loss)
        if step % max(arguments.steps // _REPORTS, 1) and step < arguments.steps:
            continue
        if step == arguments.steps:
            model.scale_corrections(_TRUST_IN_TRAINING)
        training = {
            "steps": step,
            "seed": seed,
            "anchors": dict(anchors),
            "minutes": round((time.monotonic() - began) / 60, 1),
            "device": describe_device(device),
            "loss": round(float(np.mean(losses)), 4),
            "held_out_mismatch": {"transformer": validate(model), "hmm": baseline},
        }
        losses.clear()
        print(training, flush=True)
        with replacing(arguments.output, overwrite=True) as draft:
            draft.write_bytes(model_bytes(model, {"training": training}))


if __name__ == "__main__":
    main()
