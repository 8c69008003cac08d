"""What a user can choose for training. Standard library only: QGIS imports this."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..settings import require_choice

ARCHITECTURES = ("lattice", "seq2seq", "bigru")
SIZES = ("tiny", "small", "medium", "paper")
LABELS = ("reference", "hmm", "simulated")
USUAL_MINUTES = {"lattice": 10.0, "seq2seq": 30.0, "bigru": 30.0}
PAPER_EPOCHS = 32


@dataclass(frozen=True)
class TrainingOptions:
    architecture: str = "lattice"
    size: str = "small"  # of seq2seq and bigru; lattice keeps the size of the model it starts from
    labels: str | None = None  # None: reference if there are routes, hmm if points, else simulated
    max_minutes: float | None = None
    epochs: float | None = None
    batch_size: int | None = None
    interval_s: float | None = None  # to thin traces to, or to simulate at; None: several
    noise_m: float | None = None  # of simulated trips; None varies it
    simulated_trips: int = 3000
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("architecture", self.architecture, ARCHITECTURES)
        require_choice("size", self.size, SIZES)
        if self.labels is not None:
            require_choice("source of labels", self.labels, LABELS)
        for what, value in (
            ("time budget", self.max_minutes),
            ("number of epochs", self.epochs),
            ("batch size", self.batch_size),
            ("interval", self.interval_s),
            ("number of simulated trips", self.simulated_trips),
        ):
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"The {what} must be more than 0, not {value:g}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The minutes and the epochs after which training ends, whichever comes first."""
        if self.size == "paper" and self.architecture != "lattice":
            return self.max_minutes, self.epochs or PAPER_EPOCHS
        if self.max_minutes is None and self.epochs is None:
            return USUAL_MINUTES[self.architecture], None
        return self.max_minutes, self.epochs

    def labels_for(self, has_points: bool, has_reference: bool) -> str:
        usual = "reference" if has_reference else "hmm" if has_points else "simulated"
        labels = self.labels or usual
        if labels != "simulated" and not has_points:
            raise InputError(f"Training on '{labels}' labels needs GPS points.")
        if labels == "reference" and not has_reference:
            raise InputError("Training on 'reference' labels needs reference routes.")
        return labels
