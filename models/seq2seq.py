"""The `seq2seq` architecture: the paper's encoder-decoder transformer, with a key-value cache."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .translator import MARKS, Source, Steps, Translator, TranslatorConfig, attend, hiding_absent


class Seq2Seq(Translator):
    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__(config)
        self.encoder = nn.ModuleList(_EncoderBlock(config) for _ in range(config.layers))
        self.decoder = nn.ModuleList(_DecoderBlock(config) for _ in range(config.layers))
        longest = max(config.window_points, config.window_streets) + MARKS
        self.register_buffer("positions", sinusoids(longest, config.width), persistent=False)

    def encode(self, source: Source) -> list[Tensor]:
        """Which cells are present, then each decoder block's keys and values of them."""
        cells = self.embed_cells(source) + self.positions[: source.cells.shape[1]]
        for block in self.encoder:
            cells = block(cells, hiding_absent(source.is_present))
        return [source.is_present, *(block.cross.keys_and_values(cells) for block in self.decoder)]

    def decode(
        self, steps: Steps, memory: list[Tensor], state: list[Tensor] | None
    ) -> tuple[Tensor, list[Tensor]]:
        first = state[0].shape[1] if state else 0
        streets = self.embed_streets(steps) + self.positions[first:][: steps.streets.shape[1]]
        bias, caches = self.attention_bias(memory[0], steps.cursor), []
        for layer, block in enumerate(self.decoder):
            streets, cache = block(
                streets, state[layer] if state else None, memory[1 + layer], bias
            )
            caches.append(cache)
        return streets, caches


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


class _Attention(nn.Module):
    """Multi-head attention, then Add & Norm."""

    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__()
        self.heads, width = config.heads, config.width
        self.query, self.keys_and_values = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.mix, self.norm = nn.Linear(width, width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, seen: Tensor, bias: Tensor) -> Tensor:
        query = self.query(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2)
        key, value = seen.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = attend(query, key, value, bias, query.shape[3] ** -0.5)
        return self.norm(tokens + self.mix(mixed.transpose(1, 2).flatten(2)))


class _FeedForward(nn.Module):
    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__()
        self.up = nn.Linear(config.width, config.feed_forward)
        self.down = nn.Linear(config.feed_forward, config.width)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(tokens + self.down(self.up(tokens).relu()))


class _EncoderBlock(nn.Module):
    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__()
        self.own, self.feed_forward = _Attention(config), _FeedForward(config)

    def forward(self, cells: Tensor, bias: Tensor) -> Tensor:
        return self.feed_forward(self.own(cells, self.own.keys_and_values(cells), bias))


class _DecoderBlock(nn.Module):
    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__()
        self.own, self.cross = _Attention(config), _Attention(config)
        self.feed_forward = _FeedForward(config)

    def forward(
        self, streets: Tensor, cache: Tensor | None, cells: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        seen = self.own.keys_and_values(streets)
        if cache is not None:
            seen = torch.cat([cache, seen], dim=1)
        steps, known = streets.shape[1], seen.shape[1]
        hiding_later = streets.new_full((steps, known), -torch.inf).triu(known - steps + 1)
        streets = self.own(streets, seen, hiding_later)
        return self.feed_forward(self.cross(streets, cells, bias)), seen
