"""Route mismatch with its bootstrap interval, and how well confidence is calibrated."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyogrio
from command import COLOURS, match

BINS, RESAMPLES, FEWEST_IN_PLOTTED_BIN = 10, 2000, 30
PLOTTED = ("manhattan", "kubicka 30s")


def report(data, work, options, plots):
    rows, curves = [], {}
    for points in sorted(data.glob("*/*points.csv")):
        truth = points.with_name(points.name.replace("points", "routes"))
        name = f"{points.parent.name} {points.stem.removesuffix('points').rstrip('_')}".strip()
        result = work / "result.gpkg"
        summary = match(
            points.with_name("streets.gpkg"), points, result, "--reference", truth, *options
        )
        metrics = pyogrio.read_dataframe(result, layer="metrics")
        judged = _judged(result, truth)
        for matcher, figures in summary["metrics"].items():
            row = {"set": name, "matcher": matcher, "mismatch": figures["mismatch"]}
            row["low"], row["high"] = _interval(metrics[metrics["matcher"] == matcher])
            for layer, table in judged.items():
                bins = curves[name, layer, matcher] = _bins(table[table["matcher"] == matcher])
                gap = (bins["confidence"] - bins["is_right"]).abs()
                row[f"{layer}_ece"] = np.average(gap, weights=bins["count"])
            rows.append(row)
    print(pd.DataFrame(rows).round(4).to_string(index=False), flush=True)
    _plot(curves, plots / "reliability.png")


def _interval(metrics):
    trips = np.random.default_rng(0).integers(len(metrics), size=(RESAMPLES, len(metrics)))
    mismatch, metres = (metrics[name].to_numpy()[trips] for name in ("mismatch", "reference_m"))
    return np.percentile(np.average(mismatch, axis=1, weights=metres), [2.5, 97.5])


def _judged(result, truth):
    """A segment is right if the true route has it that way round; a point, if its segment is."""
    street, place = ["trip_id", "segment_id", "forward"], ["trip_id", "matcher", "seq"]
    true = pd.read_csv(truth, dtype=str).rename(columns={"id": "segment_id"})
    segments, points = (
        pyogrio.read_dataframe(result, layer=layer, read_geometry=False)
        for layer in ("segments", "points")
    )
    found = pd.MultiIndex.from_frame(segments[street].astype(str))
    segments["is_right"] = found.isin(pd.MultiIndex.from_frame(true[street]))
    points = points.dropna(subset="seq").astype({"seq": int})
    return {"segments": segments, "points": points.merge(segments[[*place, "is_right"]], on=place)}


def _bins(table):
    by_bin = table.groupby(np.minimum(table["confidence"].to_numpy() * BINS, BINS - 1).astype(int))
    return by_bin[["confidence", "is_right"]].mean().assign(count=by_bin.size())


def _plot(curves, path):
    names = list(dict.fromkeys(name for name, _, _ in curves))
    names = [name for name in PLOTTED if name in names] or names[:2]
    figure, axes = plt.subplots(1, len(names), figsize=(8, 3.8), squeeze=False, layout="tight")
    for name, axis in zip(names, axes.flat, strict=True):
        axis.plot([0, 1], [0, 1], color="0.75")
        for (own, layer, matcher), bins in curves.items():
            if own == name:
                shown = bins[bins["count"] >= FEWEST_IN_PLOTTED_BIN]
                style = "o-" if layer == "segments" else "s:"
                look = {"color": COLOURS[matcher], "label": f"{matcher}, {layer}", "markersize": 4}
                axis.plot(shown["confidence"], shown["is_right"], style, **look)
        axis.set(title=name, xlabel="Confidence", ylabel="Share that is right")
    axes[0, 0].legend(frameon=False)
    figure.savefig(path, dpi=100)
