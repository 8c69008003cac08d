"""What the paper's two models share: grid-cell tokens in, and street tokens out.

An unguided model is the paper's own: full-width embeddings and a softmax over every street.
A guided one also reads features that are computed from its tokens' coordinates, and scores only
the choices that it is offered. Shapes: B windows, S cells, T steps, R steps in all, P choices.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

MARKS = 2  # tokens for a sequence's beginning and end, after the ordinary ones


@dataclass(frozen=True)
class TranslatorConfig:
    cells: int
    streets: int
    window_points: int
    window_streets: int
    width: int
    code_width: int  # of the embedding tables
    layers: int = 1
    heads: int = 1
    feed_forward: int = 0
    cell_features: int = 0
    street_features: int = 0

    @property
    def is_guided(self) -> bool:
        return self.street_features > 0


class Source(NamedTuple):
    cells: Tensor  # (B, S)
    features: Tensor  # (B, S, cell_features)
    is_present: Tensor  # (B, S)


class Steps(NamedTuple):
    streets: Tensor  # (B, T) the streets that were entered
    features: Tensor  # (B, T, street_features)
    cursor: Tensor  # (B, T) the place in the source of the first cell that is not yet passed


class Choices(NamedTuple):
    step: Tensor  # (P,) from 0 to R
    streets: Tensor
    features: Tensor  # (P, street_features)


class Translator(nn.Module):
    """In `memory` and `state`, every tensor's first axis is the window, so a beam can pick rows."""

    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__()
        self.config, width, code = config, config.width, config.code_width
        self.cell_codes = nn.Embedding(config.cells + MARKS, code)
        self.street_codes = nn.Embedding(config.streets + MARKS, code)
        if config.is_guided:
            self.read_cell = nn.Linear(code + config.cell_features, width)
            self.read_street = _mlp(code + config.street_features, width, width)
            self.read_choice = nn.Linear(code + config.street_features, width)
            self.read_state = nn.Linear(width, width, bias=False)
            heads = torch.arange(config.heads)[:, None, None]
            # The next cell, the two after it and the last one passed; further heads see wider.
            self.register_buffer("focus", (heads + 1) % 4 - 1)
            self.register_buffer("reach", 1 + heads // 4)
            self.score_choice = _mlp(width, width // 2, 1)
        else:
            self.output = nn.Linear(width, config.streets + MARKS)

    def encode(self, source: Source) -> list[Tensor]:
        raise NotImplementedError

    def decode(
        self, steps: Steps, memory: list[Tensor], state: list[Tensor] | None
    ) -> tuple[Tensor, list[Tensor]]:
        """(B, T, width) and the state after it: all steps at once, or one more after a `state`."""
        raise NotImplementedError

    def embed_cells(self, source: Source) -> Tensor:
        codes = self.cell_codes(source.cells)
        if not self.config.is_guided:
            return codes
        return self.read_cell(torch.cat([codes, source.features], dim=-1))

    def embed_streets(self, steps: Steps) -> Tensor:
        codes = self.street_codes(steps.streets)
        if not self.config.is_guided:
            return codes
        return self.read_street(torch.cat([codes, steps.features], dim=-1))

    def attention_bias(self, is_present: Tensor, cursor: Tensor) -> Tensor:
        """(B, heads, T, S). Guided heads lean toward the cells around the cursor, each its own."""
        absent = hiding_absent(is_present)
        if not self.config.is_guided:
            return absent
        places = torch.arange(is_present.shape[1], device=cursor.device)
        return absent - (places - cursor[:, None, :, None] - self.focus).abs() / self.reach

    def log_chances(self, hidden: Tensor, choices: Choices) -> Tensor:
        """(P,) from (R, width): a softmax over each step's choices."""
        if self.config.is_guided:
            offered = torch.cat([self.street_codes(choices.streets), choices.features], dim=-1)
            both = self.read_choice(offered) + self.read_state(hidden).index_select(0, choices.step)
            logits = self.score_choice(both.relu_()).squeeze(1).float()
        else:
            products = hidden[choices.step] * self.output.weight[choices.streets]
            logits = products.sum(dim=1) + self.output.bias[choices.streets]
        by_step = logits.new_zeros(len(hidden))
        most = by_step.scatter_reduce(0, choices.step, logits.detach(), "amax", include_self=False)
        logits = logits - most[choices.step]
        return logits - by_step.index_add(0, choices.step, logits.exp())[choices.step].log()


def hiding_absent(is_present: Tensor) -> Tensor:
    return torch.where(is_present, 0.0, -torch.inf)[:, None, None, :]


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float) -> Tensor:
    if query.is_cuda or not torch.is_autocast_enabled("cpu"):
        return functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)
    # The CPU's fused kernel is ten times slower than this on short bfloat16 sequences.
    return ((scale * query) @ key.transpose(2, 3) + bias).softmax(dim=3) @ value


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )
