import runpy

import numba
import pytest

KERNEL = """
from streetmatch.core.compiled import kernel

@kernel
def double(number):
    return 2 * number
"""


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_damaged_cache_of_compiled_code_is_made_again(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "kernels.py").write_text(KERNEL)

    def compilations():
        double = runpy.run_path(str(source), run_name=__name__)["double"]
        assert double(2) == 4
        return len(double.stats.cache_misses)

    assert (compilations(), compilations()) == (1, 0)
    [stored] = tmp_path.rglob(f"*.{ending}")
    stored.write_bytes(stored.read_bytes()[:30])
    assert (compilations(), compilations()) == (1, 0)
