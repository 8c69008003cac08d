"""What a move between two nodes is, and how unlikely one may be and still count."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# ALONG stays on an edge and PATH crosses junctions; each may begin with a U-turn in mid-street.
ALONG, PATH, BREAK, LEAVE, OFF, RETURN, START, END = range(8)
MOST_SKIPPED = 2

# A move as first found. Its `entry` is the last edge of its path in the forest, or -1.
DRAFT = np.dtype(
    [
        *(("source", "u4"), ("target", "u4"), ("entry", "i4")),
        *((name, "f4") for name in ("length_m", "extra_m", "score")),
        *(("kind", "i1"), ("turns_back", "?")),
    ],
    align=True,
)
MOVE = np.dtype(
    [
        *((name, "f4") for name in ("length_m", "chord_m", "drift_m", "turn_m", "slow_m")),
        *((name, "i1") for name in ("u_turns", "dead_ends", "kind")),
        ("turns_back", "?"),
    ],
    align=True,
)


class Beam(NamedTuple):
    """How far behind the best, in nats, an option is still followed."""

    nodes: float = 12.0
    moves: float = 9.0
    skips: float = 4.5
    detours: float = 0.3  # the share of a source's slack that a detour alone may use up
    stranded: float = 6.0  # a step that loses more is sought again, far afield
    far_sources: float = 5.0
