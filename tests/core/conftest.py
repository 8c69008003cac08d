import functools

import geopandas as gpd
import pytest

from streetmatch.core import api, job


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STREETMATCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["hmm", "transformer"])
def match(request):
    """`streetmatch.match`, once with each matcher."""
    return functools.partial(api.match, matcher=request.param)


@pytest.fixture(scope="session")
def sample():
    layers = ("streets", "points", "true_routes")
    return tuple(gpd.read_file(job.SAMPLE, layer=layer) for layer in layers)
