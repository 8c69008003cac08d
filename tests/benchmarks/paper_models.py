"""The table and figure in docs/paper-models.md: the paper's Table I and Figure 7, redone.

Scores each MODEL, the bundled model and the HMM on DATA/manhattan's test trips. Times are CPU
time on one thread. The figure needs matplotlib.
"""

# ruff: noqa: E402

import argparse
import runpy
import time
from pathlib import Path

import numpy as np

runpy.run_path(str(Path(__file__).parents[2] / "core" / "launch.py"))["import_package"]()

from streetmatch.core.batches import BatchMatcher
from streetmatch.core.corrections import locate
from streetmatch.core.matchers import Hmm, load_matchers
from streetmatch.core.metrics import pooled
from streetmatch.core.model_files import open_model
from streetmatch.core.reference import read_reference
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.translation.matcher import TranslatorMatcher
from streetmatch.core.trips import read_trips

COLUMNS = "Matcher|Acc1|Acc2|Jaccard|BLEU|Mismatch|Weights|Training, CPU minutes|Points a second"
LENGTH_CLASSES, TRIPS_IN_CLASS = 6, 20
COLOURS = {"seq2seq": "#0072b2", "bigru": "#009e73", "lattice": "#d55e00", "HMM": "#555555"}


def contestants(models):
    """Each one's title, matcher, weights and minutes of training."""
    for model in [*models, None]:
        stored = open_model(model)
        name, history = stored.about["architecture"], stored.about.get("training", {})
        weights = f"{sum(values.numel() for values in stored.network.parameters()):,}"
        minutes = f"{history['cpu_minutes']:.1f}" if model and "cpu_minutes" in history else ""
        [matcher] = load_matchers(Settings("transformer", model, "cpu"))
        if name == "lattice":
            yield f"lattice, {'fine-tuned' if model else 'bundled'}", matcher, weights, minutes
        else:
            yield f"{name}, plain", TranslatorMatcher(model, "cpu", is_plain=True), weights, minutes
            yield f"{name}, improved", matcher, weights, minutes
    yield "HMM", Hmm(), "", ""


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def alone(runners, length_km):
    """For each runner, the median length and milliseconds of single trips, by class of length."""
    classes = np.array_split(np.argsort(length_km), LENGTH_CLASSES)
    trips = np.array([c[np.linspace(0, len(c) - 1, TRIPS_IN_CLASS).astype(int)] for c in classes])
    seconds = {title: np.zeros(trips.shape) for title in runners}
    # Classes and runners take turns, so that a change in the machine's load touches all alike.
    for column, row in np.ndindex(trips.T.shape):
        trip = int(trips[row, column])
        for title, runner in runners.items():
            seconds[title][row, column] = timed(runner.match, slice(trip, trip + 1))[1]
    usual_km = np.median(length_km[trips], axis=1)
    return {title: (usual_km, 1000 * np.median(own, axis=1)) for title, own in seconds.items()}


def draw(curves, path):
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure((6.8, 3.4), layout="constrained")
    axes = figure.subplots()
    for title, (length_km, milliseconds) in curves.items():
        name, _, kind = title.partition(", ")
        line = "--" if kind in ("plain", "bundled") else "-"
        axes.plot(length_km, milliseconds, line, marker=".", color=COLOURS[name], label=title)
    axes.set(xlabel="Trip length, km", ylabel="CPU time for one trip, ms", yscale="log", xlim=0)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--figure", type=Path, metavar="PNG")
    arguments = parser.parse_args()
    folder = arguments.data / "manhattan"
    network = prepare(folder / "streets.gpkg", Settings())
    trips = read_trips(folder / "points.csv", Settings())
    truth, unedited = read_reference(folder / "routes.csv", network), locate((), network, trips)[0]

    print(f"| {COLUMNS.replace('|', ' | ')} |\n|---{'|---:' * COLUMNS.count('|')}|")
    runners = {}
    for title, matcher, *facts in contestants(arguments.models):
        runners[title] = runner = BatchMatcher(network, trips, [matcher], truth, unedited)
        runner.match(slice(0, 2))  # loads the kernels
        batches, seconds = timed(list, runner.run(threads=1))
        scores = np.concatenate([batch.scores[matcher.name] for batch in batches])
        figures = [f"{value:.3f}" for value in pooled(scores).values()]
        speed = f"{round(len(trips.lon) / seconds, -2):,.0f}"
        print(f"| {' | '.join([title, *figures, *facts, speed])} |", flush=True)
    if arguments.figure:
        draw(alone(runners, scores[:, -1] / 1000), arguments.figure)


if __name__ == "__main__":
    main()
