import numpy as np
import pytest
from plans import BLOCK, ORIGIN, along, expected, grid, point_layer, route_of

from streetmatch.core import job
from streetmatch.core.errors import InputError
from streetmatch.core.settings import Settings

STRAIGHT = [(0.5, 1), (5.5, 1)]


@pytest.fixture(params=["hmm", "transformer"])
def corrected(request):
    def run(xy, kind, place=(0, 0), **correction):
        x, y = ORIGIN + np.array(place) * BLOCK
        corrections = [{"kind": kind, "trip_id": "a", "x": x, "y": y, **correction}]
        settings = Settings(matcher=request.param)
        return job.match_in_memory(grid(), point_layer(xy, 30), settings, corrections=corrections)

    return run


@pytest.mark.parametrize(("kind", "fix"), [("pin", {"source_id": 2}), ("via", {"after": 1})])
def test_the_route_passes_a_pin_or_via_point(corrected, kind, fix):
    xy = along(STRAIGHT, 150)
    result = corrected(xy if kind == "pin" else np.delete(xy, 2, axis=0), kind, (2.5, 2), **fix)
    assert route_of(result) == expected([(0.5, 1), (2, 1), (2, 2), (3, 2), (3, 1), (5.5, 1)])
    assert result.points["source_id"].tolist() == list(range(6 if kind == "pin" else 5))
    if kind == "pin":
        assert result.points["distance_m"][2] == pytest.approx(BLOCK, abs=10)


def test_an_ignored_fix_takes_no_part(corrected):
    result = corrected(along(STRAIGHT, 150), "ignore", source_id="5")
    assert route_of(result) == expected([(0.5, 1), (4.5, 1)])
    assert result.points["status"].iloc[-1] == "ignored"


def test_a_correction_that_cannot_apply_is_reported(corrected):
    assert "not applied" in corrected(along(STRAIGHT), "ignore", source_id=99).summary["notes"][-1]
    with pytest.raises(InputError, match="within 200 m"):
        corrected(along(STRAIGHT), "pin", (20, 20), source_id=2)
