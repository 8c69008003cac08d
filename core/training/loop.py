"""Train a `lattice` model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ...models.lattice import LatticeConfig, LatticeTransformer
from ..matching.decode import decode
from ..matching.lattice import Lattice
from ..matching.route import assemble
from ..matching.tokenizer import ANCHOR_FEATURES, MOVE_FEATURES, NODE_FEATURES, tokenize
from ..metrics import compare, pooled
from ..transformer import corrections_to_scores, run_model
from .corpus import Labelled
from .examples import Example, join
from .labels import loss_and_gradient

_EXAMPLES_IN_BATCH = 6
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.05
_WARM_UP_STEPS = 200


def new_model(seed: int) -> LatticeTransformer:
    torch.manual_seed(seed)
    return LatticeTransformer(LatticeConfig(ANCHOR_FEATURES, NODE_FEATURES, MOVE_FEATURES))


def new_optimiser(model: LatticeTransformer, learning_rate: float) -> torch.optim.Optimizer:
    matrices = [p for name, p in model.named_parameters() if p.ndim > 1 and "bias" not in name]
    others = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
    groups = [{"params": matrices}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(
        groups, learning_rate, (0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True
    )


def backward(
    model: LatticeTransformer, batch: Example, device: str, is_mixed: bool = False
) -> float:
    """Leave the gradients in the model, and give the loss for one anchor."""
    with torch.autocast(device, torch.bfloat16, enabled=is_mixed):
        corrections = run_model(model, batch.features, device)
    scores = batch.hmm_scores + corrections.detach().cpu().numpy()
    loss, gradient = loss_and_gradient(batch.dag, scores, batch.faults)
    anchors = len(batch.features.anchors)
    corrections.backward(torch.from_numpy(gradient / anchors).to(device))
    return loss / anchors


def train(
    model: LatticeTransformer, examples: Sequence[Example], steps: int, seed: int, device: str
) -> Iterator[float]:
    """Take `steps` steps, yielding each one's loss for one anchor."""
    rng = np.random.default_rng(seed)
    optimiser = new_optimiser(model, _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
    )
    for _ in range(steps):
        batch = join([examples[i] for i in rng.integers(len(examples), size=_EXAMPLES_IN_BATCH)])
        optimiser.zero_grad()
        loss = backward(model, batch, device)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        yield loss


def mismatch(
    model: LatticeTransformer | None, labelled: Labelled, lattice: Lattice, device: str
) -> float:
    """The route mismatch of a model, or of the HMM if there is none."""
    network, scores = labelled.network, lattice.hmm_scores
    if model is not None:
        scores = scores + corrections_to_scores(model, tokenize(network.graph, lattice), device)
    decoded = decode(network.graph, lattice, scores)
    routes = assemble(network, labelled.fixes, lattice.anchors, decoded)
    found = routes.tokens(len(labelled.truth.start) - 1)
    return pooled(compare(found, labelled.truth, network.row_length_m))["mismatch"]
