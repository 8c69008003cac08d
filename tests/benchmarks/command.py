"""Run the `streetmatch` command of this checkout, and measure it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

LAUNCH = Path(__file__).parents[2] / "core" / "launch.py"
RUN = f"""
import runpy, sys
runpy.run_path({str(LAUNCH)!r})["import_package"]()
from streetmatch.core.cli import main
sys.exit(main())
"""
COLOURS = {"transformer": "#0072b2", "hmm": "#e69f00"}


def streetmatch(*arguments):
    """The summary, with the whole process's seconds and peak memory."""
    command = [sys.executable, "-c", RUN, *arguments, "--overwrite", "--json"]
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    seconds = time.perf_counter() - began
    return json.loads(output) | {"seconds": seconds, "peak_mb": usage.ru_maxrss / 1024}


def match(streets, points, output, *options):
    return streetmatch("match", streets, points, "-o", output, "--quiet", *options)
