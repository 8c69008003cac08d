"""The `bigru` architecture: a bidirectional GRU encoder, and a GRU decoder with attention."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from .translator import Source, Steps, Translator, TranslatorConfig, attend


class BiGru(Translator):
    def __init__(self, config: TranslatorConfig) -> None:
        super().__init__(config)
        width = config.width
        self.encoder = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.keys = nn.Linear(width, width, bias=False)  # the paper's W_a
        self.combine = nn.Linear(2 * width, width)  # and its W_c

    def encode(self, source: Source) -> list[Tensor]:
        """Which cells are present, their keys and values, and the decoder's first state."""
        lengths, longest = source.is_present.sum(dim=1).cpu(), source.cells.shape[1]
        embedded = self.embed_cells(source).float()
        # Each step of a packed batch has a shape of its own, which is slow in a CPU's bfloat16.
        with torch.autocast("cpu", enabled=False):
            packed, last = self.encoder(rnn.pack_padded_sequence(embedded, lengths, True, False))
        cells = rnn.pad_packed_sequence(packed, batch_first=True, total_length=longest)[0]
        return [source.is_present, self.keys(cells), cells, torch.cat([*last], dim=1)]

    def decode(
        self, steps: Steps, memory: list[Tensor], state: list[Tensor] | None
    ) -> tuple[Tensor, list[Tensor]]:
        is_present, keys, cells, first = memory
        before = (state[0] if state else first)[None].float()
        states, last = self.decoder(self.embed_streets(steps).float(), before)
        bias = self.attention_bias(is_present, steps.cursor)
        context = attend(states[:, None], keys[:, None], cells[:, None], bias, scale=1.0)
        return self.combine(torch.cat([context[:, 0], states], dim=2)).tanh(), [last[0]]
