import numpy as np
import pandas as pd
import pytest
import sacrebleu
from plans import ZIGZAG, along, expected, grid, point_layer, street_layer

from streetmatch.core import api
from streetmatch.core.errors import InputError
from streetmatch.core.metrics import TokenRoutes, compare


def scores(found, truth, row_m):
    routes = (TokenRoutes(np.array([0, len(r)]), np.array(r, np.int64)) for r in (found, truth))
    return compare(*routes, np.array(row_m, float))[0]


def reference(route, trip="a"):
    rows = pd.DataFrame(route, columns=["id", "forward"])
    return rows.assign(trip_id=trip, seq=range(len(rows)))


def test_set_metrics_by_hand():
    acc1, acc2, jaccard, _, mismatch, true_m = scores([1, 3, 3, 4], [1, 3, 5, 7], [10, 20, 30, 40])
    assert (acc1, acc2, jaccard, mismatch, true_m) == pytest.approx((0.5, 0.3, 0.4, 1.0, 100))


def test_bleu_equals_sacrebleu():
    rng, positive = np.random.default_rng(0), 0
    for _ in range(300):
        truth = rng.integers(0, 12, rng.integers(1, 30))
        kept = np.where(rng.random(len(truth)) < 0.1, 13, truth)[rng.random(len(truth)) < 0.9]
        found = np.append(kept, rng.integers(0, 12, rng.integers(0, 4)))
        ours, theirs = (" ".join(map(str, route)) for route in (found, truth))
        wanted = sacrebleu.sentence_bleu(
            ours, [theirs], smooth_method="none", tokenize="none"
        ).score
        assert scores(found, truth, [1] * 7)[3] == pytest.approx(wanted / 100, abs=1e-9)
        positive += 0 < wanted < 99
    assert positive > 100


def test_agreement_is_never_called_accuracy():
    points = pd.concat([point_layer(along(ZIGZAG), trip=trip) for trip in "ab"])
    alone = api.match(grid(), points)
    assert set(alone.metrics["kind"]) == {"agreement"}
    assert alone.summary["metrics"]["hmm"]["against"] == "transformer"
    mixed = api.match(grid(), points, reference=reference(expected(ZIGZAG))).metrics
    assert mixed.groupby("trip_id")["kind"].first().to_dict() == {"a": "accuracy", "b": "agreement"}
    assert mixed["mismatch"].max() == 0
    assert api.match(grid(), points, matcher="hmm").metrics["kind"].isna().all()


def test_lines_serve_as_reference_routes():
    lines = street_layer([along(ZIGZAG, 75)], trip_id="a").to_crs(4326)
    result = api.match(grid(), point_layer(along(ZIGZAG[:3])), matcher="hmm", reference=lines)
    assert result.metrics["acc1"].item() == pytest.approx(5 / 10)


def test_ids_join_without_their_padding(sample):
    streets, _, truth = sample
    unpadded = truth.astype({"segment_id": int}).assign(
        trip_id=truth["trip_id"].map("{:04}".format)
    )
    assert set(api.evaluate(streets, unpadded, truth)["jaccard"]) == {1}


def test_a_trip_with_no_route_is_wholly_missed():
    route = expected(ZIGZAG)
    metrics = api.evaluate(
        grid(), reference(route), pd.concat([reference(route), reference(route, "b")])
    )
    assert metrics["mismatch"].tolist() == [0, 1]


def test_routes_for_another_map_are_refused():
    route = expected(ZIGZAG)
    with_gap = reference(route[:2] + route[3:])
    with pytest.raises(InputError, match="1,1-2,1 does not lead to segment 3,1-3,2"):
        api.evaluate(grid(), with_gap, reference(route))
    recorded = with_gap.assign(part=(with_gap["seq"] > 1).astype(int))
    assert api.evaluate(grid(), recorded, reference(route))["acc1"].item() == pytest.approx(0.9)
    with pytest.raises(InputError, match="segment elsewhere"):
        api.evaluate(grid(), reference([("elsewhere", 1)]), reference(route))
    with pytest.raises(InputError, match="no trip id in common"):
        api.evaluate(grid(), reference(route, "b"), reference(route))
