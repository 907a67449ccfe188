"""Installs the parts of the CUDA toolkit that lamina uses, from conda-forge: VERSION FOLDER."""

import asyncio
import platform
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import VirtualPackage, install, solve

PACKAGES = [
    "cuda-nvcc-impl",  # nvcc without conda's own GCC.
    "cuda-cudart-dev",
    "libcublas-dev",
    "libcurand-dev",
    "nccl",
]
# C23 functions that CUDA declares too, by the glibc that brought them.
CLASHES = {(2, 41): "sinpi|cospi", (2, 42): "rsqrt"}


def agree_with_glibc(folder: Path, glibc: tuple[int, ...]) -> None:
    """Adds the noexcept that glibc's declarations have, without which nvcc compiles nothing."""
    header = next(folder.glob("targets/*/include/crt/math_functions.h"))
    text = header.read_text()
    for since, names in CLASHES.items():
        if glibc >= since:
            text = re.sub(rf"(?m)^(extern .* ({names})f?\(\w+ x\));", r"\1 noexcept;", text)
    header.write_text(text)


async def main(version: str, folder: Path) -> None:
    wanted = [f"cuda-version={version}", *PACKAGES]
    records = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    with TemporaryDirectory(dir=folder.parent) as cache:
        await install(records, folder, cache_dir=Path(cache), show_progress=sys.stderr.isatty())
    agree_with_glibc(folder, tuple(map(int, platform.libc_ver()[1].split(".")[:2])))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).resolve()))
