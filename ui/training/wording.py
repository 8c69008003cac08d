"""A training run's state in words, for the dialog and for Processing."""

from __future__ import annotations

from typing import Any

from ...core.training.run_folder import Request, Status
from .. import options
from .runs import TrainingRun

COMPARED = {"new": "New model", "bundled": "Bundled transformer", "hmm": "HMM"}
_LABELLED = {
    "reference": "known routes",
    "hmm": "the HMM's routes",
    "simulated": "simulated trips",
}


def describe_request(request: Request) -> str:
    chosen = request.options
    labels = chosen.labels_for(request.points is not None, request.reference is not None)
    size = "" if chosen.architecture == "lattice" else f", {chosen.size} size"
    return f"{options.ARCHITECTURES[chosen.architecture]}{size}, learning from {_LABELLED[labels]}"


def describe_pace(status: Status) -> str:
    """Time left, throughput and GPU memory, as of the latest step."""
    if not status.steps:
        return status.device
    step = status.steps[-1]
    parts = [f"Step {step['step']:,}, epoch {step['epoch']:.1f}"]
    parts.append(f"{step['points_per_second']:,.0f} points/s on {status.device}")
    if step["gpu_mb"] is not None:
        parts.append(
            f"GPU memory {step['gpu_mb'] / 1e3:.1f} of {step['gpu_total_mb'] / 1e3:.0f} GB"
        )
    if status.state == "running":
        parts.append(f"{_duration(step['seconds_left'])} left")
    return "  ·  ".join(parts)


def describe_comparison(summary: dict[str, Any]) -> str:
    kind, trips = summary["kind"].capitalize(), summary["trips"]["held_out"]
    return f"{kind} on {trips:,} held-out trip{'s' * (trips != 1)}, against {summary['against']}"


def describe_failure(run: TrainingRun, status: Status) -> str:
    if status.error:
        return options.in_qgis_words(status.error)
    cause = run.last_words()
    words = "The job was interrupted, as by a shutdown or a lack of memory."
    return f"{words} Its last message was: {cause}" if cause else words


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
