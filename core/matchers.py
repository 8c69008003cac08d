"""The matchers, behind one interface."""

from __future__ import annotations

from typing import Any, Protocol

from .matching.decode import Decoded, decode
from .matching.lattice import Lattice, LatticeBuilder
from .model_files import architecture_of
from .settings import Settings
from .streets.network import Network


class Matcher(Protocol):
    name: str
    device: str
    notes: list[str]

    def own_builder(self, network: Network) -> LatticeBuilder | None:
        """For a matcher that seeks other paths than the lattice that the others share."""

    def match(self, network: Network, lattice: Lattice) -> Decoded: ...

    def describe(self) -> dict[str, Any]:
        """What a result records of the matcher that made it."""


class Hmm:
    name = "hmm"
    device = "cpu"

    def __init__(self) -> None:
        self.notes: list[str] = []

    def own_builder(self, network: Network) -> None:
        return None

    def match(self, network: Network, lattice: Lattice) -> Decoded:
        return decode(network.graph, lattice, lattice.hmm_scores)

    def describe(self) -> dict[str, Any]:
        return {}


def load_matchers(settings: Settings) -> list[Matcher]:
    matchers: list[Matcher] = []
    if "transformer" in settings.matchers:
        # Imported late: torch takes a second or two to load, and the HMM does not need it.
        if architecture_of(settings.model) == "lattice":
            from .transformer import Transformer

            matchers.append(Transformer(settings.model, settings.device))
        else:
            from .translation.matcher import TranslatorMatcher

            matchers.append(TranslatorMatcher(settings.model, settings.device))
    if "hmm" in settings.matchers:
        matchers.append(Hmm())
    return matchers
