"""How each matcher is named and coloured, on the map, in the table and in the plots."""

from __future__ import annotations

from collections.abc import Iterable

# Colours throughout are Okabe and Ito's, which colour-blind readers can tell apart.
MODEL_COLOUR, HMM_COLOUR = "#0072b2", "#e69f00"
_TITLES = {"transformer": "Transformer", "hmm": "HMM", "seq2seq": "Seq2seq", "bigru": "BiGRU"}


def title(matcher: str) -> str:
    return _TITLES.get(matcher, matcher)


def colour(matcher: str) -> str:
    return HMM_COLOUR if matcher == "hmm" else MODEL_COLOUR


def in_order(matchers: Iterable[str]) -> list[str]:
    """The learned matcher first."""
    return sorted(set(matchers), key=lambda matcher: (matcher == "hmm", matcher))
