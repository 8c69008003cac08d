"""Time the reading of large inputs: `python tests/benchmarks/reading.py FOLDER [POINTS]`.

The first run writes made-up files to FOLDER: a CSV of interleaved trips with ISO times, and a
zipped geodatabase of 240,000 rows with LION's fields. Each figure comes from a process of its own.
"""

# ruff: noqa: E402

import multiprocessing
import os
import resource
import runpy
import shutil
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import shapely

runpy.run_path(str(Path(__file__).parents[2] / "core" / "launch.py"))["import_package"]()

from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.trips import read_trips

VEHICLES, FIXES_IN_A_TRIP, SIDE, OTHER_FIELDS = 300, 150, 347, 110


def write_points(path, count):
    random, row = np.random.default_rng(0), np.arange(count)
    trip = row % VEHICLES + row // (VEHICLES * FIXES_IN_A_TRIP) * VEHICLES
    stamps = pa.array(1_700_000_000 + row * 30 // VEHICLES, pa.timestamp("s"))
    columns = {
        "trip_id": pc.binary_join_element_wise("trip", pa.array(trip).cast(pa.string()), "-"),
        "time": pc.replace_substring(stamps.cast(pa.string()), " ", "T"),
        "lon": random.uniform(-74, -73.9, count).round(6),
        "lat": random.uniform(40.7, 40.8, count).round(6),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_lion(path):
    """A grid in feet. Every row is drivable and has four vertices, which is more than in LION."""
    x, y, north = (v.ravel() for v in np.meshgrid(*map(range, (SIDE, SIDE, 2)), indexing="ij"))
    start, step = np.column_stack([x, y]), np.column_stack([1 - north, north])
    places = start[:, None] + step[:, None] * np.linspace(0, 1, 4)[:, None]
    lines = shapely.linestrings(places * 300 + (950_000, 150_000))
    street, node = np.where(north, x, SIDE + y), x * (SIDE + 1) + y
    ids = {"SegmentID": np.arange(len(x)), "NodeIDFrom": node}
    ids["NodeIDTo"] = node + np.where(north, 1, SIDE + 1)
    columns = {name: np.char.zfill(values.astype(str), 7) for name, values in ids.items()}
    columns |= {"Street": street.astype(str), "TrafDir": np.array(list("WAT"))[street % 3]}
    columns |= {"FeatureTyp": "0", "SegmentTyp": "U", "RW_TYPE": " 1", "Status": "2"}
    columns |= {"NodeLevelF": "M", "NodeLevelT": "M", "SpecAddr": " ", "POSTED_SPEED": "25"}
    columns |= {f"Other{number}": "1234" for number in range(OTHER_FIELDS)}
    with tempfile.TemporaryDirectory() as folder:
        layer = gpd.GeoDataFrame(columns, geometry=lines, crs=2263)
        layer.to_file(f"{folder}/lion.gdb", layer="lion", driver="OpenFileGDB", use_arrow=True)
        shutil.make_archive(path.with_suffix(""), "zip", folder)


def measure(title, read, path):
    began, began_cpu = time.perf_counter(), time.process_time()
    read(path, Settings())
    print(
        f"{title}: {time.perf_counter() - began:.1f} s, {time.process_time() - began_cpu:.1f} s of "
        f"CPU, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB at the peak"
    )


def apart(function, *arguments):
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()


if __name__ == "__main__":
    folder, count = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 8_850_000
    points, lion = folder / f"points-{count}.csv", folder / "lion.zip"
    folder.mkdir(exist_ok=True)
    if not points.exists():
        apart(write_points, points, count)
    if not lion.exists():
        apart(write_lion, lion)
    apart(measure, f"{count:,} points", read_trips, points)
    with tempfile.TemporaryDirectory() as os.environ["STREETMATCH_CACHE"]:
        for title in ("LION, the first time", "LION again"):
            apart(measure, title, prepare, lion)
