"""Installs the parts of the CUDA toolkit that lamina uses, from conda-forge: VERSION FOLDER."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import VirtualPackage, install, solve

PACKAGES = [
    "cuda-nvcc-impl",  # nvcc without conda's own GCC.
    "cuda-cudart-dev",
    "libcublas-dev",
    "libcurand-dev",
]


async def main(version: str, folder: Path) -> None:
    wanted = [f"cuda-version={version}", *PACKAGES]
    records = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    with TemporaryDirectory(dir=folder.parent) as cache:
        await install(records, folder, cache_dir=Path(cache), show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).resolve()))
