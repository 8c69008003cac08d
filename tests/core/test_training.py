import itertools

import numpy as np
import pytest

from streetmatch.core import job
from streetmatch.core.matching.inference import Dag, best_moves, posteriors
from streetmatch.core.matching.lattice import LatticeBuilder
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.training import loop
from streetmatch.core.training.corpus import Labelled
from streetmatch.core.training.examples import examples_of
from streetmatch.core.training.labels import label_moves, loss_and_gradient
from streetmatch.core.training.simulate import Fleet, simulate


def labelled(count, seed, fleet):
    network = prepare(job.SAMPLE, Settings())
    trips, truth = simulate(network, count, seed, fleet)
    return Labelled("sample", network, trips.in_plane(network.plane), truth)


def test_inference_equals_enumeration():
    target, source = np.array([(b, a) for b in range(6) for a in range(b)], np.int32).T.copy()
    dag, rng = Dag(np.array([0, 6]), source, target), np.random.default_rng(0)
    scores = rng.normal(size=len(source)).astype(np.float32)
    walks = [[0, *np.flatnonzero(inner) + 1, 5] for inner in itertools.product([0, 1], repeat=4)]
    uses = np.array(
        [
            [move in itertools.pairwise(w) for move in zip(source, target, strict=True)]
            for w in walks
        ]
    )
    weight = np.exp(uses @ scores)
    probability, log_total = posteriors(dag, scores)
    assert log_total == pytest.approx(np.log(weight.sum()), abs=1e-5)
    assert probability == pytest.approx(weight @ uses / weight.sum(), abs=1e-5)
    assert best_moves(dag, scores).tolist() == np.flatnonzero(uses[weight.argmax()]).tolist()

    faults, nudge = (
        rng.exponential(size=len(scores)).astype(np.float32),
        np.eye(len(scores), dtype="f4")[3] / 100,
    )
    loss, gradient = loss_and_gradient(dag, scores, faults)
    assert 100 * (loss_and_gradient(dag, scores + nudge, faults)[0] - loss) == pytest.approx(
        gradient[3], abs=2e-3
    )


def test_the_simulator_is_seeded_and_follows_its_settings():
    fleet = Fleet(interval_s=20, noise_m=5)
    one, again, other = (labelled(10, seed, fleet).fixes for seed in (1, 1, 2))
    assert np.array_equal(one.xy, again.xy)
    assert not np.array_equal(one.xy[:20], other.xy[:20])
    assert np.median(np.diff(one.seconds)) == 20


def test_labels_lead_to_the_true_route():
    data = labelled(40, 3, Fleet(interval_s=30, noise_m=15))
    lattice = LatticeBuilder(data.network).build(data.fixes)
    told = lattice._replace(
        hmm_scores=lattice.hmm_scores - label_moves(data.network, lattice, data.truth)
    )
    assert loop.mismatch(None, data, told, "cpu") < 0.6 * loop.mismatch(None, data, lattice, "cpu")


def test_training_starts_at_the_hmm_and_lowers_the_loss(monkeypatch):
    data = labelled(8, 4, Fleet(interval_s=30, noise_m=15))
    model, lattice = loop.new_model(0), LatticeBuilder(data.network).build(data.fixes)
    assert loop.mismatch(model, data, lattice, "cpu") == loop.mismatch(None, data, lattice, "cpu")
    monkeypatch.setattr(loop, "_WARM_UP_STEPS", 5)
    losses = list(loop.train(model, list(examples_of(data))[:1], 40, 0, "cpu"))
    assert losses[-1] < 0.8 * losses[0]
