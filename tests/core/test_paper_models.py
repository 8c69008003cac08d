"""seq2seq and bigru: how they learn, and how they match. Most tests use the sample's model."""

import functools
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from plans import street_layer

from streetmatch.core import api, job
from streetmatch.core.errors import ModelError
from streetmatch.core.matching.lattice import LatticeBuilder
from streetmatch.core.metrics import TokenRoutes
from streetmatch.core.model_files import open_model
from streetmatch.core.reference import read_reference
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.training import translator_learner
from streetmatch.core.training.corpus import Labelled
from streetmatch.core.training.learner import Lesson
from streetmatch.core.training.options import TrainingOptions
from streetmatch.core.training.simulate import Fleet, simulate
from streetmatch.core.training.simulated_file import write_simulation
from streetmatch.core.training.stepper import Stepper
from streetmatch.core.training.window_pool import edge_routes
from streetmatch.core.translation import search, windows
from streetmatch.core.translation.align import align
from streetmatch.core.translation.matcher import TranslatorMatcher
from streetmatch.core.translation.streets import Streets
from streetmatch.core.translation.vocabulary import CELL_M, Vocabulary
from streetmatch.models.about import SAMPLE_SEQ2SEQ
from streetmatch.models.file import model_bytes
from streetmatch.models.translator import Steps

match = functools.partial(api.match, model=SAMPLE_SEQ2SEQ, matcher="transformer")
both_models = pytest.mark.parametrize("architecture", ["seq2seq", "bigru"])


@pytest.fixture
def network():
    return prepare(job.SAMPLE, Settings())


def labelled(network, count, seed, length_m=2500):
    trips, truth = simulate(network, count, seed, Fleet(30, 10, length_m))
    return Labelled("sample", network, trips.in_plane(network.plane), truth)


def new_learner(trips, architecture, size):
    torch.manual_seed(0)
    options, origin = TrainingOptions(architecture, size), np.arange(len(trips.truth.start) - 1)
    lesson = Lesson(trips, origin, "simulated", options, Settings(), "cpu", print, print)
    return translator_learner.TranslatorLearner(lesson)


def take_steps(learner, count):
    stepper = Stepper(learner, "cpu", np.random.default_rng(0), print)
    return [stepper.step(step, step / count)[0] for step in range(count)]


def saved(learner, folder):
    (folder / "model").write_bytes(model_bytes(learner.network, {}, learner.arrays()))
    return str(folder / "model")


def legs(model, trips, is_plain=False):
    lattice = LatticeBuilder(trips.network).build(trips.fixes)
    return TranslatorMatcher(str(model), "cpu", is_plain).match(trips.network, lattice).legs


def gaps(network, legs):
    graph = network.graph
    return sum(
        b["edge"] not in graph.turn_edge[slice(*graph.turn_start[a["edge"] :][:2])]
        for a, b in pairwise(legs)
        if a["trip"] == b["trip"]
    )


def route_of(result):
    return result.segments[["trip_id", "segment_id", "forward"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("architecture", "shape", "rate"),
    [
        ("seq2seq", {"layers": 8, "heads": 16, "width": 512, "feed_forward": 2048}, 1e-4),
        ("bigru", {"width": 1024, "window_points": 8, "window_streets": 50}, 5e-4),
    ],
)
def test_the_paper_sizes_take_real_steps(network, architecture, shape, rate):
    trips = labelled(network, 1, 5, length_m=900)
    learner = new_learner(trips, architecture, "paper")
    assert asdict(learner.network.config).items() >= shape.items()
    assert not learner.network.config.is_guided
    assert (type(learner.optimiser), learner.batch_size) == (torch.optim.Adam, 200)
    assert TrainingOptions(architecture, "paper").limits == (None, 32)
    learner.batch_size = 2
    batch = next(learner.batches(4, np.random.default_rng(1)))
    before = learner.backward(batch)[0]
    take_steps(learner, 3)
    assert learner.backward(batch)[0] < before
    assert learner.optimiser.param_groups[0]["lr"] == rate


@both_models
def test_a_few_seconds_of_training_find_most_of_each_route(network, tmp_path, architecture):
    learner = new_learner(labelled(network, 150, 5), architecture, "tiny")
    learner.batch_size = 32
    take_steps(learner, 150)
    result = match(job.SAMPLE, job.SAMPLE, model=saved(learner, tmp_path), reference=job.SAMPLE)
    assert result.summary["metrics"][architecture]["jaccard"] > 0.7


@both_models
def test_the_papers_own_model_learns_a_trip_by_heart(network, tmp_path, monkeypatch, architecture):
    recipe = translator_learner.RECIPES[architecture, "tiny"]
    narrow = recipe._replace(shape=recipe.shape | {"code_width": 64}, batch_size=8)
    monkeypatch.setitem(translator_learner.RECIPES, (architecture, "paper"), narrow)
    trips = labelled(network, 1, 5, length_m=900)
    learner = new_learner(trips, architecture, "paper")
    take_steps(learner, 200)
    true_edges = edge_routes(network, trips.truth)[1].tolist()
    for is_plain in (True, False):
        assert legs(saved(learner, tmp_path), trips, is_plain)["edge"].tolist() == true_edges


@both_models
def test_decoding_step_by_step_equals_decoding_at_once(network, architecture):
    learner = new_learner(labelled(network, 5, 5), architecture, "tiny")
    model, batch = learner.network, next(learner.batches(6, np.random.default_rng(0)))
    memory, state = model.encode(batch.source), None
    at_once = model.decode(batch.steps, memory, None)[0]
    for step in range(at_once.shape[1]):
        one = Steps(*(values[:, step : step + 1] for values in batch.steps))
        hidden, state = model.decode(one, memory, state)
        torch.testing.assert_close(hidden[:, 0], at_once[:, step], atol=1e-4, rtol=1e-4)


@both_models
def test_even_an_untrained_model_gives_drivable_routes(network, tmp_path, architecture):
    trips = labelled(network, 4, 6, length_m=9000)
    found = legs(saved(new_learner(trips, architecture, "tiny"), tmp_path), trips)
    assert gaps(network, found) <= found["begins_part"].sum() - 4


def test_the_sample_model_gives_every_layer_beside_the_hmm(network, sample):
    result = match(job.SAMPLE, job.SAMPLE, matcher="both", reference=job.SAMPLE)
    assert result.summary["metrics"]["seq2seq"]["jaccard"] > 0.85
    assert result.info["model"]["architecture"] == "seq2seq"
    for layer in (result.routes, result.segments, result.points, result.metrics):
        assert set(layer["matcher"]) == {"seq2seq", "hmm"}
    segments = result.segments.query("matcher == 'seq2seq'")
    assert segments["confidence"].between(0, 1).all()
    assert segments["confidence"].min() < 0.8 < segments["confidence"].mean()
    assert (segments["exit_time"] >= segments["entry_time"]).all()
    assert len(read_reference(segments.assign(part=0), network).trip_id) == 20  # or finds a gap
    points = result.points.query("matcher == 'seq2seq'")
    assert len(points) == len(sample[1])
    assert points["distance_m"].median() < 20


def test_long_trips_are_joined_without_the_gaps_of_the_papers_join(network):
    trips = labelled(network, 25, 7, length_m=12_000)
    assert gaps(network, legs(SAMPLE_SEQ2SEQ, trips)) == 0
    assert gaps(network, legs(SAMPLE_SEQ2SEQ, trips, is_plain=True)) > 0


def test_a_route_depends_on_neither_the_batch_nor_the_layers_form(sample):
    streets, points = sample[0], sample[1].query("trip_id < 6")
    together = route_of(match(streets, points))
    alone = [row for _, trip in points.groupby("trip_id") for row in route_of(match(streets, trip))]
    assert alone == together
    assert route_of(match(streets.iloc[::-1].to_crs(4326), points)) == together


def test_dense_traces_are_matched_too(tmp_path, network):
    write_simulation(tmp_path / "1hz.gpkg", network, *simulate(network, 6, 3, Fleet(1, 5, 3000)))
    result = match(job.SAMPLE, tmp_path / "1hz.gpkg", reference=tmp_path / "1hz.gpkg")
    assert result.summary["metrics"]["seq2seq"]["jaccard"] > 0.8
    assert (result.points["status"] == "matched").mean() > 0.9


def test_fixes_off_the_map_pauses_and_lone_fixes_are_accounted_for(sample):
    streets, points, _ = sample
    trip = points[points["trip_id"] == points["trip_id"].value_counts().idxmax()]
    trip = trip.reset_index(drop=True)
    far = trip.geometry.translate(0.05)
    trip.loc[[2, 8, 9, 10], "geometry"] = far
    trip.loc[15:, "time"] += pd.Timedelta(hours=2)
    lone, lost = trip[:1].assign(trip_id=98), trip[:3].assign(trip_id=99, geometry=far)
    result = match(streets, pd.concat([trip, lone, lost], ignore_index=True))
    status = result.points["status"].tolist()
    assert (status[2], status[8:11]) == ("outlier", ["off_network"] * 3)
    assert status[-4:] == ["matched"] + ["off_network"] * 3
    assert result.segments["break_reason"].dropna().tolist()[0] == "off_network"
    assert result.routes["breaks"].tolist() == [2, 0, 0]


@pytest.mark.parametrize("fix", [0, 6, -1])
def test_the_route_passes_a_pin(sample, fix):
    streets, points, _ = sample
    trip, settings = points.query("trip_id == 2"), Settings("transformer", str(SAMPLE_SEQ2SEQ))
    unused = streets[~streets["SegmentID"].isin(match(streets, trip).segments["segment_id"])]
    unused = unused[unused["TrafDir"] != "P"]
    street = unused.loc[unused.distance(trip.to_crs(streets.crs).geometry.iloc[fix]).idxmin()]
    place = street.geometry.interpolate(0.5, normalized=True)
    pin = {"kind": "pin", "trip_id": 2, "source_id": trip.index[fix], "x": place.x, "y": place.y}
    result = job.match_in_memory(streets, trip, settings, corrections=[pin])
    assert result.points["segment_id"].iloc[fix] == street["SegmentID"]
    assert result.routes["breaks"].item() == 0
    assert shapely.distance(result.routes.geometry.item(), place) < 1


def test_another_map_is_refused_and_the_difference_named(sample):
    streets, points, _ = sample
    one_way = streets.index[streets["TrafDir"] == "W"][30]
    changed = streets.assign(TrafDir=streets["TrafDir"].mask(streets.index == one_way, "T"))
    segment, name = streets.loc[one_way, ["SegmentID", "Street"]]
    with pytest.raises(ModelError, match=f"another map: 1 directed .* segment {segment}, {name}"):
        match(changed, points)
    with pytest.raises(ModelError, match=r"of its \d+ directed streets are missing.* -73\.9"):
        match(streets.drop(one_way), points)


def test_a_cell_never_seen_gets_the_token_of_the_nearest(network):
    vocabulary = Vocabulary(open_model(str(SAMPLE_SEQ2SEQ)).arrays, Streets(network))
    westmost = vocabulary.cell_xy[:, 0].argmin()
    cells = vocabulary.cell_xy[westmost] - [[0, 0], [CELL_M, 0]]
    assert vocabulary.cell_tokens(cells).tolist() == [westmost, westmost]


def test_a_damaged_description_is_noticed(tmp_path):
    content = SAMPLE_SEQ2SEQ.read_bytes()
    (tmp_path / "model").write_bytes(content.replace(b'heads\\": 2', b'heads\\": 4'))
    with pytest.raises(ModelError, match="damaged"):
        match(job.SAMPLE, job.SAMPLE, model=tmp_path / "model")


def test_windows_overlap_and_shorten_where_fixes_are_far_apart():
    xy = np.column_stack([np.cumsum([100] * 40 + [3000] * 3), np.zeros(43)])
    cuts = list(windows.cut(xy, 0, 43, points=20, most_m=5000))
    assert cuts[:2] == [(0, 20), (14, 34)]
    assert cuts[-1] == (41, 43)
    assert all(a[0] < b[0] < a[1] < b[1] for a, b in pairwise(cuts))


def test_the_join_drops_the_doubtful_end_that_the_papers_join_keeps():
    old = windows.Translated(0, [1, 2, 3, 4, 5, 66], [1.0] * 6, np.array([0, 1, 3, 5]))
    new = windows.Translated(1, [77, 3, 4, 5, 6, 7], [1.0] * 6, np.array([0, 2, 4, 5]))
    assert windows.join_by_agreement([old, new], None, None)[0].edges == [1, 2, 3, 4, 5, 6, 7]
    assert windows.join_keeping_the_first([old, new])[0].edges == [1, 2, 3, 4, 5, 66, 7]


def test_points_find_their_route_again_after_it_takes_a_long_false_detour():
    corners = [(0, 0), (500, 0), *((500, y) for y in range(500, 4001, 500))]
    corners += [*((600, y) for y in range(4000, -1, -500)), (1500, 0), (3000, 0)]
    network = prepare(street_layer([list(ends) for ends in pairwise(corners)]), Settings())
    rows = np.arange(len(corners) - 1)
    start, edges, _ = edge_routes(network, TokenRoutes(np.array([0, len(rows)]), 2 * rows + 1))
    streets = Streets(network)
    ends = streets.places(edges[[0, -1]], np.array([0, 1e6]))
    found = align(streets.geometry, start, edges, np.array([0, 13]), np.linspace(*ends, 13))
    assert (found.place[-1], found.distance[-1]) == (len(edges) - 1, pytest.approx(0, abs=1))


def test_a_route_may_round_a_corner_between_cells_but_not_run_past_them():
    cells = np.array([[[0, 0], [800, 800], [800, 1000]]] * 2, float)
    corner, beyond = search._strayed_m(np.array([[800, 0], [800, 1500]]), cells)
    assert corner == 0
    assert beyond > 250


def test_rows_that_run_through_junctions_become_the_edges_driven():
    lines = [[(0, 0), (100, 0), (200, 0), (300, 0)], [(100, 0), (100, 90)], [(200, 0), (200, 90)]]
    network = prepare(street_layer([*lines, [(300, 0), (300, 90)]]), Settings())
    start, edges, is_gap = edge_routes(network, TokenRoutes(np.array([0, 3]), np.array([2, 1, 5])))
    assert network.graph.length_m[edges].round().tolist() == [90, 100, 90]
    assert (start.tolist(), is_gap[1:].any()) == ([0, 3], False)
