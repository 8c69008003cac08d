"""Benchmark the matchers: `python tests/benchmarks/matching.py DATA`.

DATA has a folder for each place, with `streets.gpkg` and pairs of `*points.csv` and `*routes.csv`.
Every figure comes from `streetmatch match` on its defaults, in a process of its own.
"""

import argparse
import tempfile
from pathlib import Path

import matching_accuracy
import matching_speed

PARTS = ("accuracy", "speed", "scale")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--place", default="manhattan", help="for speed and scale; needs history")
    parser.add_argument("--model", help="in place of the bundled model")
    parser.add_argument("--plots", type=Path, default=Path("dist"), metavar="FOLDER")
    parser.add_argument(
        "--peer",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "MISMATCH", "POINTS_A_SECOND"),
        help="another matcher's figures on that place, for the plot",
    )
    arguments = parser.parse_args()
    options = ["--model", arguments.model] if arguments.model else []
    parts, place = [arguments.only] if arguments.only else PARTS, arguments.data / arguments.place
    arguments.plots.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if "accuracy" in parts:
            matching_accuracy.report(arguments.data, work, options, arguments.plots)
        if "speed" in parts:
            matching_speed.report_rates(place, work, options, arguments.peer, arguments.plots)
        if "scale" in parts:
            matching_speed.report_scale(place, work, options)


if __name__ == "__main__":
    main()
