"""Install conda-forge packages: `python -m devtools.conda PREFIX SPEC...`."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's worker threads can crash an interpreter that shuts down around them.
    os._exit(0)
