"""One attempt at a training run: prepare, train until the budget is spent, and compare."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import torch

from ...models.about import read_about
from ...models.device import choose_device, cuda_problem, describe_device, gpu_memory_mb
from ...models.file import load_model, model_bytes
from .. import files
from ..metrics import pooled
from ..streets.cache import prepare
from . import checkpoints
from .corpus import Labelled
from .judging import AGAINST, Judge, is_surely_better, verdict
from .lattice_learner import LatticeLearner
from .learner import Learner, Lesson
from .material import HELD_OUT, TRAINING, VALIDATION, Material, gather
from .run_folder import RunFolder, Stopped
from .stepper import Stepper
from .translator_learner import TranslatorLearner

_VALIDATIONS = 20
_WORK_FOR_EACH_PAUSE = 12  # seconds of training for one of validating or saving
_CHECKPOINT_EVERY_S = 30.0
_REPORT_EVERY_S, _REPORTS = 0.5, 500
_VALIDATIONS_IN_COMPARISON = 4
_MOST_BAD_LUCK = 1.5  # a validation mismatch of more times the least is not put down to chance


class Trainer:
    def __init__(
        self,
        run: RunFolder,
        inputs: tuple[files.Source, files.Source | None, files.Source | None],
        began: float,
        progress: Callable[[float, str], None],
    ) -> None:
        self._run, self._request, self._progress = run, run.request(), progress
        self._at = checkpoints.Position()
        self._clocks = began, time.process_time()
        self._validating_s, self._has_validated = 0.0, False
        options, settings = self._request.options, self._request.settings
        self._device = choose_device(settings.device)
        if settings.device == "cuda" and self._device == "cpu":
            self._note(f"Training ran on the CPU: {cuda_problem()}.")
        self._threads = settings.threads or torch.get_num_threads()
        torch.set_num_threads(self._threads)

        self._stage("Preparing the streets")
        streets, points, reference = inputs
        self._network = network = prepare(streets, settings)
        if not run.trips.exists():
            labels = options.labels_for(points is not None, reference is not None)
            how = (labels, options, settings, self._stage, self._note)
            material = gather(network, points, reference, *how)
            checkpoints.save_material(run.trips, material, labels, network)
        self._material, self._labels = checkpoints.load_material(run.trips, network)

        self._stage("Scoring the bundled model and the HMM")
        self._judge = Judge(network, self._material.of(VALIDATION), settings)
        self._baselines = {k: pooled(v)["mismatch"] for k, v in self._judge.rivals().items()}

        self._stage("Preparing the examples")
        taught = self._material.of(TRAINING)
        self._fixes_in_epoch = len(taught.lon)
        trips = self._labelled(taught)
        torch.manual_seed(options.seed)
        kind = LatticeLearner if options.architecture == "lattice" else TranslatorLearner
        self._learner: Learner = kind(
            Lesson(
                *(trips, taught.origin, self._labels, options, settings, self._device),
                stage=self._stage,
                note=self._note,
            )
        )
        self._learner.batch_size = options.batch_size or self._learner.batch_size
        self._at.preparing_s = self._tick()
        if run.checkpoint.exists():
            self._at = checkpoints.load_checkpoint(run.checkpoint, self._learner)
        self._best = np.inf
        if run.best.exists():
            self._best = read_about(run.best)["training"]["validation_mismatch"]

    def train(self) -> dict[str, Any]:
        """Returns the summary."""
        run, at, options = self._run, self._at, self._request.options
        device = describe_device(self._device)
        run.record("training", step=at.step, device=device, baselines=self._baselines)
        run.record("stage", stage="Training")
        if options.architecture == "lattice" and not run.best.exists():
            self._validate()  # The model that it starts from may stay the best.
            at.preparing_s = self._tick()
        rng = np.random.default_rng([options.seed, at.step])
        with closing(Stepper(self._learner, self._device, rng, self._note)) as stepper:
            is_stopped = self._take_steps(stepper) < 1
        if not run.best.exists():
            raise Stopped
        return self._compare(is_stopped)

    def _take_steps(self, stepper: Stepper) -> float:
        """Gives the share of the budget that was spent when the steps ended."""
        at, run = self._at, self._run
        losses: list[float] = []
        reported = (self._tick(), at.fixes)
        save_at, first_step = at.seconds + _CHECKPOINT_EVERY_S / 10, at.step
        validated_done, validated_s = self._done(), at.seconds
        while (done := self._done()) < 1 and not run.is_stop_requested():
            loss, fixes = stepper.step(at.step, done)
            losses.append(loss)
            at.step, at.fixes = at.step + 1, at.fixes + fixes
            is_affordable = self._tick() - validated_s > _WORK_FOR_EACH_PAUSE * self._validating_s
            validates = is_affordable and done - validated_done > 1 / _VALIDATIONS
            if validates or at.seconds - reported[0] > max(_REPORT_EVERY_S, at.seconds / _REPORTS):
                self._report(losses, *reported)
                losses, reported = [], (at.seconds, at.fixes)
            if validates:
                self._validate()
                validated_done, validated_s = done, at.seconds
                reported, save_at = (at.seconds, at.fixes), at.seconds
            if at.seconds >= save_at:
                before = at.seconds
                checkpoints.save_checkpoint(run.checkpoint, self._learner, at)
                saving_s = self._tick() - before
                save_at = at.seconds + max(_CHECKPOINT_EVERY_S, _WORK_FOR_EACH_PAUSE * saving_s)
        if losses:
            self._report(losses, *reported)
        checkpoints.save_checkpoint(run.checkpoint, self._learner, at)
        # A lattice model is at its best when its learning rate has run out.
        is_settled = (
            isinstance(self._learner, LatticeLearner) and done >= 1 and at.step > first_step
        )
        latest = (run.status().validations or [{"step": 0, "is_best": True}])[-1]
        if at.step > latest["step"] or (is_settled and not latest["is_best"]):
            self._validate(is_settled)
        return done

    def _done(self) -> float:
        """The share of the budget that is spent."""
        (minutes, epochs), at = self._request.options.limits, self._at
        done = at.fixes / self._fixes_in_epoch / epochs if epochs else 0.0
        if minutes and at.step:
            # However slow the rest is, the steps get half of the time.
            rest_s = at.preparing_s + _VALIDATIONS_IN_COMPARISON * self._validating_s
            training_s = max(60 * minutes - rest_s, 30 * minutes)
            done = max(done, (at.seconds - at.preparing_s) / training_s)
        return min(done, 1.0)

    def _report(self, losses: list[float], since_s: float, since_fixes: int) -> None:
        at, done, loss = self._at, self._done(), float(np.mean(losses))
        gpu_mb, gpu_total_mb = gpu_memory_mb(self._device)
        self._run.record(
            "step",
            step=at.step,
            seconds=round(at.seconds, 1),
            epoch=round(at.fixes / self._fixes_in_epoch, 3),
            done=round(done, 4),
            seconds_left=round((at.seconds - at.preparing_s) * (1 - done) / max(done, 1e-9)),
            loss=round(loss, 5),
            points_per_second=round((at.fixes - since_fixes) / max(at.seconds - since_s, 1e-3)),
            batch_size=self._learner.batch_size,
            gpu_mb=gpu_mb,
            gpu_total_mb=gpu_total_mb,
        )
        best = f", best validation mismatch {self._best:.4f}" if self._best < np.inf else ""
        self._progress(done, f"loss {loss:.3f}{best}")

    def _validate(self, is_favoured: bool = False) -> None:
        """Score the model, and keep it if it is the best so far.

        The least of many noisy scores is partly luck, so a favoured model need only be close to it.
        """
        run, learner, before = self._run, self._learner, self._tick()
        about, arrays = {"training": self._history()}, learner.arrays()
        checkpoints.write_whole(run.candidate, model_bytes(learner.network, about, arrays))
        scores = self._judge.model(run.candidate)
        run.candidate.unlink()
        mismatch = pooled(scores)["mismatch"]
        is_best = mismatch < self._best
        if is_favoured and self._best <= mismatch <= _MOST_BAD_LUCK * self._best:
            origin = self._material.of(VALIDATION).origin
            is_best = not is_surely_better(self._judge.model(run.best), scores, origin)
        torch.set_num_threads(self._threads)  # matchers set it for themselves
        if is_best:
            self._best = about["training"]["validation_mismatch"] = mismatch
            checkpoints.write_whole(run.best, model_bytes(learner.network, about, arrays))
        # The first may have compiled kernels, and so foretells nothing.
        self._validating_s = (self._tick() - before) * self._has_validated
        self._has_validated = True
        when = {"step": self._at.step, "seconds": round(self._at.seconds, 1)}
        run.record("validation", **when, mismatch=round(mismatch, 5), is_best=is_best)

    def _compare(self, is_stopped: bool) -> dict[str, Any]:
        run, request = self._run, self._request
        self._announce("Comparing on held-out trips")
        checkpoints.write_whole(request.output_path, run.best.read_bytes())
        held_out = self._material.of(HELD_OUT)
        judge = Judge(self._network, held_out, request.settings)
        scores = {"new": judge.model(run.best), **judge.rivals()}
        is_better, words = verdict(scores, held_out.origin, self._labels)
        if isinstance(self._learner, LatticeLearner):
            rest = self._material.take(np.flatnonzero(self._material.role != TRAINING))
            arrays = self._learner.arrays_with(self._labelled(rest), rest.origin)
            best = load_model(run.best)
            model = model_bytes(best.network, best.about, arrays)
            checkpoints.write_whole(request.output_path, model)
        self._tick()
        return {
            "model": request.output,
            "architecture": request.options.architecture,
            **self._history(),
            "weights": sum(weights.numel() for weights in self._learner.network.parameters()),
            "kind": "agreement" if self._labels == "hmm" else "accuracy",
            "against": AGAINST[self._labels],
            "metrics": {name: pooled(values) for name, values in scores.items()},
            "is_better": is_better,
            "verdict": words,
            "stopped": is_stopped,
            "notes": run.status().notes,
        }

    def _labelled(self, material: Material) -> Labelled:
        fixes = material.trips.in_plane(self._network.plane)
        return Labelled(self._labels, self._network, fixes, material.truth)

    def _history(self) -> dict[str, Any]:
        at, options = self._at, self._request.options
        return {
            "size": None if options.architecture == "lattice" else options.size,
            "labels": self._labels,
            "trips": self._material.counts(),
            "seed": options.seed,
            "steps": at.step,
            "epochs": round(at.fixes / self._fixes_in_epoch, 2),
            "minutes": round(at.seconds / 60, 2),
            "cpu_minutes": round(at.cpu_seconds / 60, 2),
            "device": describe_device(self._device),
        }

    def _tick(self) -> float:
        """Add the time since the last tick to the run's, and give its seconds so far."""
        before, self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self._at.seconds += self._clocks[0] - before[0]
        self._at.cpu_seconds += self._clocks[1] - before[1]
        return self._at.seconds

    def _stage(self, words: str) -> None:
        if self._run.is_stop_requested():
            raise Stopped
        self._announce(words)

    def _announce(self, words: str) -> None:
        self._run.record("stage", stage=words)
        self._progress(self._done() if self._at.step else 0.0, words)

    def _note(self, words: str) -> None:
        self._run.record("note", note=words)
