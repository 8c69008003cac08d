import numpy as np
import pytest
import torch

from streetmatch.core import api, job, transformer
from streetmatch.core.errors import ModelError
from streetmatch.core.matching.lattice import LatticeBuilder
from streetmatch.core.matching.tokenizer import tokenize
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.training.loop import new_model
from streetmatch.core.training.simulate import Fleet, simulate
from streetmatch.core.trips import read_trips
from streetmatch.models import device, file


def match(**options):
    return api.match(job.SAMPLE, job.SAMPLE, **options)


def test_the_bundled_model_is_small_and_trained():
    training = file.load_model(file.BUNDLED).about["training"]
    assert file.BUNDLED.stat().st_size < 10e6
    held_out = training["held_out_mismatch"]
    assert all(held_out["transformer"][name] < hmm for name, hmm in held_out["hmm"].items())


def test_a_trip_is_scored_the_same_alone_and_in_a_batch():
    network, model = prepare(job.SAMPLE, Settings()), file.load_model(file.BUNDLED).network
    fixes = read_trips(job.SAMPLE, Settings()).in_plane(network.plane)

    def corrections(trips):
        features = tokenize(network.graph, LatticeBuilder(network).build(fixes.of(trips)))
        return transformer.corrections_to_scores(model, features, "cpu")

    alone = np.concatenate([corrections(slice(trip, trip + 1)) for trip in range(5)])
    assert corrections(slice(0, 5)) == pytest.approx(alone, abs=1e-3)
    assert alone.std() > 0.1


def test_a_long_trip_is_scored_the_same_whole_and_in_pieces(monkeypatch):
    network, model = prepare(job.SAMPLE, Settings()), file.load_model(file.BUNDLED).network
    trips = simulate(network, 1, 0, Fleet(interval_s=5, noise_m=15, length_m=20_000))[0]
    features = tokenize(network.graph, LatticeBuilder(network).build(trips.in_plane(network.plane)))
    whole = transformer.corrections_to_scores(model, features, "cpu")
    monkeypatch.setattr(transformer, "ANCHORS_IN_PIECE", 30)
    assert np.bincount(features.anchor_run).max() > 150
    in_pieces = transformer.corrections_to_scores(model, features, "cpu")
    assert in_pieces == pytest.approx(whole, abs=1e-3)


def test_another_model_stands_in_for_the_bundled_one(tmp_path):
    path = tmp_path / "untrained.safetensors"
    path.write_bytes(file.model_bytes(new_model(0), {}))
    result = match(model=path)
    assert result.info["model"]["file"] == str(path)
    assert result.metrics["mismatch"].max() == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:5000], "damaged"),
        (lambda data: b"text", "not a StreetMatch model"),
        (lambda data: data[:-40] + bytes(40), "checksum"),
        (lambda data: data.replace(b'format_version\\": 1', b'format_version\\": 9'), "newer"),
    ],
)
def test_a_bad_model_file_names_the_cause(tmp_path, damage, cause):
    path = tmp_path / "model.safetensors"
    with pytest.raises(ModelError, match="cannot be opened"):
        match(model=path)
    path.write_bytes(damage(file.BUNDLED.read_bytes()))
    with pytest.raises(ModelError, match=cause):
        match(model=path)


def test_a_cuda_failure_falls_back_to_the_cpu_and_says_so(monkeypatch):
    stored = transformer._stored

    def failing_on_cuda(path, modified_ns, where):
        if where == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return stored(path, modified_ns, where)

    monkeypatch.setattr(device, "cuda_problem", lambda: None)
    monkeypatch.setattr(transformer, "_stored", failing_on_cuda)
    result = match()
    assert result.summary["device"] == "cpu"
    assert "CUDA out of memory" in result.summary["notes"][-1]
    assert result.segments.equals(match(device="cpu").segments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_gives_the_routes_of_the_cpu():
    on_gpu = match(device="cuda", matcher="transformer")
    assert on_gpu.summary["device"] == "cuda"
    on_cpu = match(device="cpu", matcher="transformer")
    assert api.evaluate(job.SAMPLE, on_gpu, on_cpu.segments)["mismatch"].mean() < 0.005
