"""The `streetmatch` command. Heavy imports wait until a command runs, so `--help` is instant."""

from __future__ import annotations

import argparse
import dataclasses
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .costs import command as costs_command
from .errors import InputError, OutputError, StreetMatchError
from .settings import DATE_ORDERS, DEVICE_CHOICES, DIRECTIONS, MATCHER_CHOICES, Settings
from .training.options import ARCHITECTURES, LABELS, SIZES, TrainingOptions

_INTERRUPTED = 130
_NONE = 'recognised by name; "" for none'


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # A summary quotes users' text, which a pipe's encoding may lack.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        summary = arguments.run(arguments, Settings(**_chosen(arguments, Settings)))
    except StreetMatchError as error:
        print(f"streetmatch: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("streetmatch: cancelled; nothing was written.", file=sys.stderr)
        return _INTERRUPTED
    print(json.dumps(summary) if arguments.json else arguments.in_words(summary, arguments.output))
    return 0


def _chosen(arguments: argparse.Namespace, *kinds: Any) -> dict[str, Any]:
    names = {field.name for kind in kinds for field in dataclasses.fields(kind)}
    return {k: v for k, v in vars(arguments).items() if k in names and v is not None}


@contextmanager
def _progress_bar(
    is_quiet: bool, times: str = "{elapsed}"
) -> Iterator[Callable[[float, str], None]]:
    layout = f"{{percentage:3.0f}}% |{{bar:30}}| {times} {{desc}}"
    with tqdm(
        total=1.0, desc="Starting", bar_format=layout, disable=is_quiet, mininterval=0.2
    ) as bar:

        def progress(fraction: float, stage: str) -> None:
            bar.update(fraction - bar.n)
            if not is_quiet and stage != bar.desc:
                bar.set_description_str(stage)

        yield progress


def _match(arguments: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    with _progress_bar(arguments.quiet) as progress:
        from .job import match_to_file

        return match_to_file(
            arguments.streets,
            arguments.points,
            arguments.output,
            settings,
            reference=arguments.reference,
            overwrite=arguments.overwrite,
            progress=progress,
        )


def _evaluate(arguments: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    from . import job, outputs
    from .spreadsheet import as_cell

    if arguments.output and ".csv" not in map(str.lower, arguments.output.suffixes):
        raise OutputError(f"The scores are CSV, so their name must end in .csv: {arguments.output}")
    inputs = (arguments.streets, arguments.routes, arguments.reference)
    metrics, summary = job.evaluate_routes(*inputs, settings)
    if arguments.output:
        outputs.refuse_to_replace(arguments.output, *inputs)
        with outputs.replacing(arguments.output, arguments.overwrite) as draft:
            metrics.map(as_cell).to_csv(draft, index=False, encoding="utf-8-sig")
    return summary


def _costs(arguments: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    with _progress_bar(arguments.quiet) as progress:
        return costs_command.run(arguments, settings, progress)


def _simulate(arguments: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    from . import outputs
    from .geopackage import geopackage_path
    from .streets.cache import prepare
    from .training.simulate import Fleet, simulate
    from .training.simulated_file import write_simulation

    fleet = Fleet(arguments.interval, arguments.noise, arguments.length)
    if arguments.trips < 1 or arguments.seed < 0:
        raise InputError("--trips must be 1 or more, and --seed 0 or more.")
    outputs.refuse_to_replace(arguments.output, arguments.streets)
    with outputs.replacing(geopackage_path(arguments.output), arguments.overwrite) as draft:
        network = prepare(arguments.streets, settings)
        trips, routes = simulate(network, arguments.trips, arguments.seed, fleet)
        write_simulation(draft, network, trips, routes)
    return {"trips": len(trips), "points": len(trips.lon), "notes": ["These trips are simulated."]}


def _train(arguments: argparse.Namespace, settings: Settings) -> dict[str, Any]:
    from .training import job, run_folder

    run = run_folder.RunFolder(run_folder.folder_for(arguments.output))
    bar = _progress_bar(arguments.quiet, "{elapsed}, {remaining} left:")
    with bar as progress, job.stopping_on_signals(run):
        summary = job.train(
            arguments.streets,
            arguments.points,
            output=arguments.output,
            reference=arguments.reference,
            resume=arguments.resume,
            overwrite=arguments.overwrite,
            progress=progress,
            **_chosen(arguments, Settings, TrainingOptions),
        )
    if summary is None:
        raise KeyboardInterrupt
    return summary


def _training_in_words(summary: dict[str, Any], output: Path) -> str:
    trips = ", ".join(f"{n:,} {role.replace('_', ' ')}" for role, n in summary["trips"].items())
    lines = [
        f"trips: {trips}",
        f"{summary['architecture']}: {summary['weights']:,} weights, {summary['steps']:,} steps, "
        f"{summary['minutes']:.1f} minutes on {summary['device']}",
        f"On the held-out trips, {summary['kind']} against {summary['against']}:",
        *(f"  {name:8}{_figures(metrics)}" for name, metrics in summary["metrics"].items()),
        summary["verdict"],
        *summary["notes"],
        *["Stopped early; --resume goes on from here."] * summary["stopped"],
        f"Wrote {output}",
    ]
    return "\n".join(lines)


def _figures(metrics: dict[str, Any]) -> str:
    return ", ".join(f"{k} {v:.3f}" for k, v in metrics.items() if isinstance(v, float))


def _in_words(summary: dict[str, Any], output: Path | None) -> str:
    lines = [", ".join(f"{key}: {summary[key]:,}" for key in ("trips", "points") if key in summary)]
    if streets := summary.get("streets"):
        dropped = "".join(f", {count:,} {why}" for why, count in streets["dropped"].items())
        lines.append(f"streets ({streets['kind']}): {streets['used']:,} used{dropped}")
        lines.append(f"directions: {streets['oneway']}")
    for matcher, statuses in summary.get("statuses", {}).items():
        device = "cpu" if matcher == "hmm" else summary["device"]
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        lines.append(f"{matcher} ({device}, {summary['match_seconds'][matcher]:.2f} s): {counts}")
    for matcher, metrics in summary.get("metrics", {}).items():
        lines.append(
            f"{matcher}, {metrics['kind']} against {metrics['against']}: {_figures(metrics)}"
        )
    lines.extend(summary.get("notes", ()))
    return "\n".join([*lines, f"Wrote {output}"] if output else lines)


def _codes(text: str) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    return {code: direction.strip() for code, _, direction in pairs}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="streetmatch", description="Match GPS points to streets.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Any, about: str, output: str, *inputs: str
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about)
        sub.set_defaults(run=run, in_words=_in_words)
        for what in ("streets", *inputs):
            sub.add_argument(what, metavar=what.upper())
        sub.add_argument("-o", "--output", type=Path, required=name != "evaluate", metavar=output)
        sub.add_argument("--overwrite", action="store_true", help="replace an existing output")
        sub.add_argument("--json", action="store_true", help="print the summary as JSON")
        sub.add_argument("--encoding", metavar="NAME", help="of CSV files; default: utf-8")
        _add_street_options(sub)
        return sub

    match = command("match", _match, "Find the routes that were driven.", "OUT.gpkg", "points")
    match.add_argument("--matcher", choices=MATCHER_CHOICES, help="default: both")
    match.add_argument("--model", metavar="FILE", help="use this in place of the bundled model")
    match.add_argument("--costs", metavar="FIT", help="travel times from `streetmatch costs`")
    match.add_argument("--reference", metavar="ROUTES", help="true routes to measure accuracy by")
    match.add_argument("--threads", type=int, metavar="N", help="default: the cores, at most 8")
    match.add_argument("--device", choices=DEVICE_CHOICES, help="default: auto")
    match.add_argument("--quiet", action="store_true", help="show no progress bar")
    _add_point_options(match)

    about = "Score routes against reference routes."
    command("evaluate", _evaluate, about, "OUT.csv", "routes", "reference")

    simulate = command("simulate", _simulate, "Simulate GPS trips with true routes.", "OUT.gpkg")
    simulate.add_argument("--trips", type=int, default=100, metavar="N", help="default: 100")
    simulate.add_argument("--interval", type=float, metavar="SECONDS", help="default: 1 to 120")
    simulate.add_argument("--noise", type=float, metavar="METRES", help="default: varied")
    simulate.add_argument("--length", type=float, metavar="METRES", help="default: varied")
    simulate.add_argument("--seed", type=int, default=0)

    train = command("train", _train, "Train a model on your own streets and trips.", "MODEL")
    train.set_defaults(in_words=_training_in_words)
    _add_training_options(train)
    _add_point_options(train)

    costs_command.add_options(command("costs", _costs, costs_command.ABOUT, "OUT.gpkg", "routes"))
    return parser


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("points", nargs="?", metavar="POINTS", help="without them, trips are simulated")
    add("--reference", metavar="ROUTES", help="true routes; without them, the HMM gives labels")
    add("--architecture", choices=ARCHITECTURES, help="default: lattice")
    add("--size", choices=SIZES, help="of seq2seq and bigru; default: small")
    add("--labels", choices=LABELS, help="default: the first that the inputs allow")
    add("--max-minutes", type=float, metavar="M", help="default: 10 for lattice, else 30")
    add("--epochs", type=float, metavar="N", help="end after this many passes over the trips")
    add("--batch-size", type=int, metavar="N", help="default: by the size and the device")
    thinning = "thin dense traces to this, or simulate at it; default: several"
    add("--interval", dest="interval_s", type=float, metavar="SECONDS", help=thinning)
    add("--noise", dest="noise_m", type=float, metavar="METRES", help="of simulated trips")
    add("--simulated-trips", type=int, metavar="N", help="default: 3000")
    add("--model", metavar="FILE", help="the lattice model to start from; default: the bundled")
    add("--seed", type=int, help="default: 0")
    add("--resume", action="store_true", help="go on with the run in MODEL.run")
    add("--threads", type=int, metavar="N", help="default: the cores")
    add("--device", choices=DEVICE_CHOICES, help="default: auto")
    add("--quiet", action="store_true", help="show no progress bar")


def _add_street_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the streets")
    group.add_argument("--streets-layer", metavar="NAME")
    group.add_argument("--streets-crs", metavar="CRS", help="such as EPSG:2263")
    group.add_argument("--segment-id-field", metavar="FIELD", help=_NONE)
    group.add_argument("--oneway-field", metavar="FIELD", help=_NONE)
    meanings = f"each code means one of {', '.join(DIRECTIONS)}"
    group.add_argument("--oneway-codes", type=_codes, metavar="CODE=MEANING,...", help=meanings)


def _add_point_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the points")
    group.add_argument("--points-layer", metavar="NAME")
    group.add_argument("--points-crs", metavar="CRS")
    headless = "of a CSV file with no header row, as in lon,lat,time"
    group.add_argument("--columns", type=lambda text: text.split(","), metavar="A,B", help=headless)
    for role in ("trip", "time", "date", "x", "y"):
        group.add_argument(f"--{role}-field", metavar="FIELD", help=_NONE)
    group.add_argument("--source-id-field", metavar="FIELD", help="default: the feature id or row")
    group.add_argument("--time-zone", metavar="ZONE", help="of times with no offset; default: UTC")
    group.add_argument("--date-order", choices=DATE_ORDERS, help="for dates such as 01/02/2024")
    group.add_argument(
        "--carry", action="append", metavar="FIELD", help="copy a field to the routes"
    )


if __name__ == "__main__":
    sys.exit(main())
