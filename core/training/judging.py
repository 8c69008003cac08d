"""Score models on trips that were kept back, through the same path as a user's match."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..batches import BatchMatcher
from ..compiled import Array
from ..corrections import locate
from ..matchers import load_matchers
from ..metrics import pooled
from ..reference import KnownRoutes
from ..settings import Settings
from ..streets.network import Network
from .material import Material

AGAINST = {
    "reference": "the reference routes",
    "hmm": "the HMM's match of the full traces",
    "simulated": "the true routes of simulated trips",
}
_RIVALS = {"bundled": "the bundled model", "hmm": "the HMM"}
_CAVEATS = {
    "reference": "",
    "hmm": " The labels are the HMM's own, so these figures are agreement, not accuracy.",
    "simulated": " The trips are simulated, so real GPS may give other figures.",
}
_RESAMPLES, _SURE, _FEWEST_TRIPS = 2000, 0.95, 5


class Judge:
    def __init__(self, network: Network, material: Material, settings: Settings) -> None:
        self._network, self._trips, self._settings = network, material.trips, settings
        parts = np.zeros(len(material.tokens), np.int64)
        self._known = KnownRoutes(self._trips.table["trip_id"], material.truth, parts)

    def model(self, path: Path) -> Array:
        return self._scores(Settings("transformer", str(path), self._settings.device))["new"]

    def rivals(self) -> dict[str, Array]:
        scores = self._scores(Settings("both", None, self._settings.device))
        return {"bundled": scores["new"], "hmm": scores["hmm"]}

    def _scores(self, settings: Settings) -> dict[str, Array]:
        network, trips, matchers = self._network, self._trips, load_matchers(settings)
        runner = BatchMatcher(network, trips, matchers, self._known, locate((), network, trips)[0])
        scores = [batch.scores for batch in runner.run(self._settings.threads)]
        return {
            name if name == "hmm" else "new": np.concatenate([batch[name] for batch in scores])
            for name in scores[0]
        }


def is_surely_better(ours: Array, theirs: Array, origin: Array) -> bool:
    """Whether one model's lead is more than chance. Copies of one trace count as one trip."""
    saved_m = theirs[:, -2] * theirs[:, -1] - ours[:, -2] * ours[:, -1]
    gain_m = np.bincount(np.unique(origin, return_inverse=True)[1], saved_m)
    resampled = np.random.default_rng(0).choice(gain_m, (_RESAMPLES, len(gain_m))).sum(axis=1)
    return len(gain_m) >= _FEWEST_TRIPS and bool((resampled > 0).mean() >= _SURE)


def verdict(scores: Mapping[str, Array], origin: Array, labels: str) -> tuple[bool, str]:
    """Whether the new model beats both rivals by more than chance, and the same in words."""
    mismatch = {name: pooled(values)["mismatch"] for name, values in scores.items()}
    rival = min(_RIVALS, key=mismatch.__getitem__)
    is_better, count = is_surely_better(scores["new"], scores[rival], origin), len(set(origin))
    if is_better:
        gain = 1 - mismatch["new"] / mismatch[rival]
        words = f"The new model is better: its mismatch is {gain:.0%} lower than that of"
    elif mismatch["new"] < mismatch[rival]:
        words = "The new model is not shown to be better: chance could explain its lead over"
    else:
        words = "The new model is no better than"
    trips = f"{count:,} held-out trip{'s' * (count > 1)}"
    figures = f"{mismatch['new']:.3f} against {mismatch[rival]:.3f} on {trips}"
    return is_better, f"{words} {_RIVALS[rival]} ({figures}).{_CAVEATS[labels]}"
