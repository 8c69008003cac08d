import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from streetmatch.core import api, cli
from streetmatch.core.errors import InputError, ModelError, OutputError
from streetmatch.core.job import SAMPLE
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.training import checkpoints, job, judging, material, stepper
from streetmatch.core.training.options import TrainingOptions
from streetmatch.core.training.run_folder import Request, RunFolder, folder_for
from streetmatch.core.training.trainer import Trainer
from streetmatch.core.training.translator_learner import TranslatorLearner
from streetmatch.models.about import read_about
from streetmatch.models.file import unsealed

QUICK = {"architecture": "bigru", "size": "tiny", "simulated_trips": 30, "interval_s": 30}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "my modèle.safetensors"


@pytest.fixture
def run(model):
    return RunFolder(folder_for(model))


def train(model, **options):
    return job.train(SAMPLE, output=model, threads=1, **(QUICK | {"epochs": 1} | options))


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_command_trains_on_reference_routes_and_the_model_matches(model, run, capsys):
    inputs = [str(SAMPLE), str(SAMPLE), "--reference", str(SAMPLE), "-o", str(model)]
    assert cli.main(["train", *inputs, "--epochs", "2", "--json", "--quiet"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["trips"] == {"training": 16, "validation": 2, "held_out": 2}
    assert (summary["architecture"], summary["kind"]) == ("lattice", "accuracy")
    assert summary["metrics"].keys() == {"new", "bundled", "hmm"}
    assert not summary["is_better"]
    status = run.status()
    assert (status.state, status.summary) == ("finished", summary)
    *_, kept = (row["mismatch"] for row in status.validations if row["is_best"])
    assert read_about(model)["training"]["validation_mismatch"] == pytest.approx(kept, abs=1e-5)
    turns, unseen = (unsealed(file)[0]["arrays/turns"][:, 2].sum() for file in (model, run.best))
    assert turns > 1.1 * unseen
    assert api.match(SAMPLE, SAMPLE, model=model).info["model"]["file"] == str(model)

    assert cli.main(["train", *inputs, "--quiet"]) == 1
    assert "--resume" in capsys.readouterr().err
    assert cli.main(["train", *inputs, "--epochs", "4", "--resume"]) == 0
    assert "held-out trips, accuracy against the reference routes" in capsys.readouterr().out
    assert run.status().summary["steps"] > summary["steps"]


@pytest.mark.parametrize(
    ("worse_trips", "by", "keeps_last"), [(1, 0.02, True), (6, 0.02, False), (1, 2.0, False)]
)
def test_the_last_lattice_is_kept_unless_an_earlier_is_surely_better(
    model, run, monkeypatch, worse_trips, by, keeps_last
):
    score = judging.Judge.model

    def worse_once_trained(judge, path):
        scores = score(judge, path)
        scores[:, -2] = 0.1
        scores[:worse_trips, -2] += by * (read_about(path)["training"]["steps"] > 0)
        return scores

    monkeypatch.setattr(judging.Judge, "model", worse_once_trained)
    steps = train(model, architecture="lattice", simulated_trips=60)["steps"]
    assert read_about(model)["training"]["steps"] == steps * keeps_last
    assert run.status().validations[-1]["is_best"] == keeps_last


def test_hmm_labels_thin_dense_traces_and_are_called_agreement(model, run, tmp_path):
    dense = str(tmp_path / "dense.gpkg")
    cli.main(["simulate", str(SAMPLE), "-o", dense, "--trips", "12", "--interval", "2"])
    summary = job.train(SAMPLE, dense, output=model, epochs=1, **QUICK)
    assert (summary["labels"], summary["kind"]) == ("hmm", "agreement")
    assert "agreement, not accuracy" in summary["verdict"]
    assert "30 simulated ones were added" in summary["notes"][-1]
    trips = checkpoints.load_material(run.trips, prepare(SAMPLE, Settings()))[0]
    assert np.median(material.usual_intervals_s(trips.start, trips.seconds)) == 30
    assert len(trips.role) == 4 * 12
    assert len({*zip(trips.origin, trips.role, strict=True)}) == 12


def test_a_job_is_stopped_killed_and_resumed_from_outside(model, run):
    def launch():
        launcher = Path(cli.__file__).with_name("launch.py")
        return subprocess.Popen([sys.executable, launcher, "train", run.folder])

    options = TrainingOptions(**QUICK, max_minutes=60)
    run.create(Request(str(SAMPLE), None, None, str(model), options, Settings(threads=1)))
    assert run.status().state == "starting"
    process = launch()
    try:
        wait_for(run.checkpoint.exists)
        assert run.status().state == "running"
        with pytest.raises(InputError, match="still training"):
            run.resume()
    finally:
        process.kill()
        process.wait()
    assert RunFolder(run.folder).status().state == "interrupted"
    assert not model.exists()
    arrays, saved = unsealed(run.checkpoint)
    assert arrays["0/step"] == saved["position"]["step"] > 0
    with (run.folder / "progress.jsonl").open("a") as log:
        log.write('{"event": "ste')

    run.resume()
    process = launch()
    try:
        later = saved["position"]["seconds"] + 1
        wait_for(lambda: (s := run.status()).stage == "Training" and s.steps[-1]["seconds"] > later)
        if sys.platform == "win32":
            run.request_stop()
        else:
            process.send_signal(signal.SIGTERM)
        assert process.wait(300) == 0
    finally:
        process.kill()
    status = run.status()
    assert (status.state, status.summary["stopped"]) == ("stopped", True)
    steps = [row["step"] for row in status.steps]
    assert steps == sorted(set(steps))
    assert unsealed(run.checkpoint)[0]["0/step"] == steps[-1] > saved["position"]["step"]
    assert status.steps[-1]["loss"] < status.steps[0]["loss"]
    assert model.read_bytes() == run.best.read_bytes()


def test_a_stop_before_training_writes_no_model_and_can_be_resumed(model, run):
    assert train(model, progress=lambda done, stage: run.request_stop()) is None
    assert (run.status().state, model.exists()) == ("stopped", False)
    assert train(model, resume=True)["steps"] > 0


def test_a_job_that_dies_while_validating_its_last_step_does_so_when_resumed(model, run):
    steps = train(model)["steps"]
    log = run.folder / "progress.jsonl"
    log.write_text(log.read_text().rpartition('{"event": "validation"')[0])
    assert train(model, resume=True)["steps"] == steps
    assert run.status().validations[-1]["step"] == steps


def test_a_spent_budget_is_no_stop_even_if_the_last_validation_is_quick(model, run, monkeypatch):
    monkeypatch.setattr(Trainer, "_report", lambda self, *_: setattr(self, "_validating_s", 99))
    assert not train(model, epochs=None, max_minutes=0.05)["stopped"]
    assert run.status().state == "finished"


def test_a_run_of_so_many_epochs_can_be_repeated(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(tmp_path / name, seed=seed)
    a, b, c = (unsealed(tmp_path / f"{name}.run" / "checkpoint.safetensors")[1] for name in "abc")
    assert a["sha256"] == b["sha256"] != c["sha256"]


def test_what_cannot_be_resumed_says_why(model, run, sample):
    with pytest.raises(InputError, match="no training run"):
        train(model, resume=True)
    train(model)
    with pytest.raises(InputError, match="began with size tiny"):
        train(model, resume=True, size="small")
    with pytest.raises(InputError, match="streets have changed"):
        job.train(sample[0].iloc[5:], output=model, resume=True)
    run.checkpoint.write_bytes(run.checkpoint.read_bytes()[:-9] + b"different")
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        train(model, resume=True)
    assert (run.status().state, model.exists()) == ("failed", True)


def test_bad_requests_name_the_cause_and_replace_nothing(model, sample):
    streets, points, routes = sample
    with pytest.raises(InputError, match="needs GPS points"):
        job.train(SAMPLE, output=model, reference=routes)
    with pytest.raises(InputError, match="time budget must be more than 0"):
        train(model, max_minutes=0)
    with pytest.raises(InputError, match="at least 3 trips with routes, and there are 2"):
        job.train(streets, points, output=model, reference=routes.query("trip_id < 3"))
    model.write_text("precious")
    with pytest.raises(OutputError, match="already exists"):
        train(model)
    with pytest.raises(OutputError, match="one of the inputs"):
        job.train(SAMPLE, model, output=model, overwrite=True)
    assert model.read_text() == "precious"


@pytest.mark.parametrize("room", [30, 0])
def test_a_lack_of_memory_halves_the_batch_or_says_so(model, run, monkeypatch, room):
    backward = TranslatorLearner.backward

    def cramped(learner, batch):
        if len(batch.source.cells) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return backward(learner, batch)

    monkeypatch.setattr(TranslatorLearner, "backward", cramped)
    if room:
        assert "halved to 24" in train(model)["notes"][-1]
        assert run.status().steps[-1]["batch_size"] == 24
    else:
        with pytest.raises(ModelError, match="ran out of memory"):
            train(model)
        assert "smaller size" in run.status().error


def test_batches_for_a_gpu_are_made_ahead_and_in_order():
    made = []
    batches = stepper._prefetched(made.append(number) or number for number in range(99))
    assert [next(batches) for _ in range(3)] == [0, 1, 2]
    batches.close()
    assert made == list(range(7))


@pytest.mark.parametrize(
    ("change", "is_better", "words"),
    [
        ([-0.02] * 20, True, "better: its mismatch is 20% lower than that of the HMM"),
        ([-0.05, 0.045] * 10, False, "not shown to be better"),
        ([0.0] * 20, False, "no better than the HMM"),
    ],
)
def test_the_verdict_allows_for_chance(change, is_better, words):
    def scores(mismatch):
        return np.column_stack([np.ones((20, 4)), np.zeros(20) + mismatch, np.full(20, 900)])

    every = {"new": scores(np.add(0.1, change)), "bundled": scores(0.2), "hmm": scores(0.1)}
    verdict = judging.verdict(every, np.arange(20), "reference")
    assert verdict[0] == is_better
    assert words in verdict[1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("architecture", ["lattice", "seq2seq", "bigru"])
def test_training_on_cuda(model, run, architecture):
    assert "CUDA" in train(model, architecture=architecture, device="cuda", epochs=40)["device"]
    steps = run.status().steps
    assert steps[-1]["gpu_mb"] > 0
    assert steps[-1]["loss"] < steps[0]["loss"]


def test_a_retraining_that_fails_on_its_input_leaves_the_old_run(model, run, tmp_path):
    steps = train(model)["steps"]
    with pytest.raises(InputError, match="does not exist"):
        train(model, points=tmp_path / "missing.csv", overwrite=True)
    assert run.status().state == "finished"
    assert job.train(SAMPLE, output=model, resume=True, epochs=2, threads=1)["steps"] > steps
    assert train(model, overwrite=True, seed=1)["seed"] == 1
    assert not list(run.folder.glob("*.old"))
