import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_an_installed_wheel_matches_with_its_bundled_weights(tmp_path):
    source, site = tmp_path / "any name", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "dist", "build", "__pycache__")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    shutil.rmtree(source)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    sample = site / "streetmatch" / "resources" / "sample.gpkg"
    program = shutil.which("streetmatch", path=site / "bin")
    variables = {**os.environ, "PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path / "numba")}

    done = subprocess.run(
        [program, "match", sample, sample, "-o", "routes.gpkg", "--json"],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["statuses"]["transformer"]["matched"] > 0
    assert (tmp_path / "routes.gpkg").exists()
    assert (site / "streetmatch" / "core" / "review" / "store.py").exists()
    assert not (site / "streetmatch" / "ui").exists()
