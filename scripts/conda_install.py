"""Installs packages from conda-forge into a new folder, with no conda: FOLDER PACKAGE..."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import VirtualPackage, install, solve


async def main(folder: Path, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    with TemporaryDirectory(dir=folder.parent) as cache:
        await install(records, folder, cache_dir=Path(cache), show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
