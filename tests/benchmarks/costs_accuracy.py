"""The errors in docs/costs.md: `python tests/benchmarks/costs_accuracy.py DATA [SET...]`.

DATA has a folder for each of manhattan, chicago and porto.
"""

# ruff: noqa: E402

import runpy
import sys
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

runpy.run_path(str(Path(__file__).parents[2] / "core" / "launch.py"))["import_package"]()
sys.path.append(str(Path(__file__).parents[1] / "core"))

from rides import Town, articles_experiment

from streetmatch.core.api import match
from streetmatch.core.costs.api import fit_costs, predict_costs
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare


def best_rate_error(length_m, totals):
    """The least mean absolute error of any one cost per metre, chosen with the answers in hand."""
    rate = np.quantile(totals / length_m, 0.5, weights=length_m, method="inverted_cdf")
    return np.abs(totals - rate * length_m).mean()


def known_costs(folder, seed):
    """Costs are length / speed, times a factor for each street name, times one of their own."""
    streets, random = folder / "streets.gpkg", np.random.default_rng(seed)
    rows = gpd.read_file(streets).set_index("id")
    length_m = prepare(streets, Settings()).rows.set_index("segment_id")["length_m"][rows.index]
    name = pd.factorize(rows["name"].fillna(""))[0]
    factor = random.lognormal(0, 0.3, name.max() + 1)[name] * random.lognormal(0, 0.1, len(rows))
    cost = 3.6 * length_m.to_numpy() / rows["speed_kmh"] * factor
    history, test = (pd.read_csv(folder / n) for n in ("history_routes.csv.gz", "routes.csv"))
    exact, answers = (t["id"].map(cost).groupby(t["trip_id"]).sum() for t in (history, test))
    totals = (exact * random.normal(1, 0.05, len(exact))).rename("total").reset_index()

    def report(title, routes, **more):
        began = time.process_time()
        costs = fit_costs(streets, routes, totals, **more)
        seconds = time.process_time() - began
        found = predict_costs(streets, costs, test).set_index("trip_id").loc[answers.index]
        error = (found["predicted"] - answers).abs().mean()
        baseline = best_rate_error(found["length_m"], answers)
        table = costs.costs
        is_near = (table["cost"] - table["segment_id"].map(cost)).abs() < 2 * table["uncertainty"]
        print(
            f"seed {seed}, {title}: error {error:.1f} s, baseline {baseline:.1f} s, ratio "
            f"{error / baseline:.3f}; {is_near.mean():.1%} within two standard errors; "
            f"{seconds:.1f} s of CPU"
        )
        return costs

    report("all 5,000 trips", history)
    if seed == 0:
        is_early = history["trip_id"].isin(exact.index[:1000])
        first = report("the first 1,000", history[is_early])
        report("those updated with the other 4,000", history[~is_early], update=first)


def travel_times(folder):
    """Learn from the history, and predict the other trips from their routes alone."""
    streets = folder / "streets.gpkg"
    costs = fit_costs(streets, match(streets, folder / "history_points.csv.gz", matcher="hmm"))
    points = pd.read_csv(folder / "60s_points.csv")
    # The file has each trip several times, thinned at different phases.
    test = match(streets, points[points["trip_id"].str.endswith("-0")], matcher="hmm")
    trips = predict_costs(streets, costs, test).merge(
        test.routes[["trip_id", "duration_s", "breaks"]].query("breaks == 0")
    )
    ours, theirs = ((trips[n] - trips["duration_s"]).abs() for n in ("predicted", "baseline"))
    print(
        f"{folder.name}: learned from {costs.summary['trips']} trips; {len(trips)} others of "
        f"{trips['duration_s'].mean():.0f} s: mean error {ours.mean():.1f} s (constant speed "
        f"{theirs.mean():.1f}), median {ours.median():.1f} s ({theirs.median():.1f})"
    )
    print("  its own report:", costs.summary["held_out"])


def article():
    """Mean squared errors over ten small towns, with unit noise on random walks."""
    errors = np.mean([articles_experiment(Town(seed=seed), steps=600) for seed in range(10)], 0)
    print("single steps {:.3f}, averaged {:.3f}; batches {:.3f}, averaged {:.4f}".format(*errors))


if __name__ == "__main__":
    for name in sys.argv[2:] or ("manhattan", "chicago", "porto", "article"):
        if name == "article":
            article()
        elif name == "manhattan":
            for seed in range(5):
                known_costs(Path(sys.argv[1]) / name, seed)
        else:
            travel_times(Path(sys.argv[1]) / name)
