"""Points a second, and time and memory from file to file on large and awkward inputs."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from command import COLOURS, match, streetmatch

REPEATS = 5
PAPER_POINTS = 8_850_000


def report_rates(place, work, options, peers, plots):
    streets, result = place / "streets.gpkg", work / "result.gpkg"
    points = {}
    for matcher in COLOURS:
        rates = {1: [], 2: []}
        # In turns, so that a slow spell of the machine falls on both.
        for threads in [*rates] * REPEATS:
            chosen = ("--matcher", matcher, "--threads", threads, *options)
            run = match(streets, _history(place), result, *chosen)
            rates[threads].append(run["points"] / run["match_seconds"][matcher])
        for threads, values in rates.items():
            low, median, high = np.quantile(values, [0, 0.5, 1])
            figures = f"{median:,.0f} points a second ({low:,.0f} to {high:,.0f})"
            print(f"{matcher}, {threads} thread(s): {figures}")
        chosen = ("--matcher", matcher, "--reference", place / "routes.csv", *options)
        summary = match(streets, place / "points.csv", result, *chosen)
        points[matcher] = summary["metrics"][matcher]["mismatch"], np.median(rates[1])
    points |= {name: (float(mismatch), float(rate)) for name, mismatch, rate in peers}
    _plot(points, place.name, plots / "error-and-speed.png")


def report_scale(place, work, options):
    streets = place / "streets.gpkg"
    print("input, points, trips, matching s, file to file s, peak MB")
    for name, points in _inputs(place, work):
        run = match(streets, points, work / "result.gpkg", "--matcher", "transformer", *options)
        figures = f"{run['match_seconds']['transformer']:.1f}, {run['seconds']:.1f}"
        print(
            f"{name}, {run['points']}, {run['trips']}, {figures}, {run['peak_mb']:.0f}", flush=True
        )


def _history(place):
    return next(place.glob("history_points.csv*"))


def _inputs(place, work):
    history, table = pd.read_csv(_history(place)), work / "points.csv"
    trip = pd.factorize(history["trip_id"])[0]

    def written(frame):
        frame.to_csv(table, index=False)
        return table

    def simulated(trips, interval_s):
        path = work / "simulated.gpkg"
        chosen = ("--trips", trips, "--interval", interval_s, "--length", 20_000)
        streetmatch("simulate", place / "streets.gpkg", "-o", path, *chosen)
        return path

    yield "20 trips", written(history[trip < 20])
    yield "1 Hz", simulated(100, 1)
    yield "five-minute gaps", simulated(2000, 300)
    times = pd.date_range("2024-01-01", periods=min(len(history), 200_000), freq="30s")
    yield "one trip", written(history[: len(times)].assign(trip_id=1, time=times))
    yield "tiny trips", written(history[:500_000].assign(trip_id=lambda rows: rows.index // 5))
    for count in (PAPER_POINTS // 10, PAPER_POINTS):
        copy, row = np.divmod(np.arange(count), len(history))
        copies = history.iloc[row].assign(trip_id=trip[row] + copy * (trip.max() + 1))
        yield "interleaved copies", written(copies.sort_values("time", kind="stable"))


def _plot(points, title, path):
    figure, axis = plt.subplots(figsize=(7, 4.2), layout="tight")
    for name, (mismatch, rate) in points.items():
        axis.plot(rate, mismatch, "o", color=COLOURS.get(name, "0.4"), markersize=8)
        label = f"StreetMatch {name.replace('hmm', 'HMM')}" if name in COLOURS else name
        below = name == "transformer"
        place = {"xytext": (0, -16 if below else 8), "textcoords": "offset points", "ha": "center"}
        axis.annotate(label, (rate, mismatch), **place)
    axis.set(xscale="log", yscale="log", title=title)
    axis.set(xlabel="Points a second, one thread", ylabel="Route mismatch")
    axis.set_yticks([0.05, 0.1, 0.2, 0.4], ["0.05", "0.1", "0.2", "0.4"])
    axis.set_yticks([], minor=True)
    axis.margins(0.15)
    axis.grid(color="0.92")
    figure.savefig(path, dpi=100)
