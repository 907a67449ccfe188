"""Times the reading of a numeric CSV beside pandas.read_csv, and measures the memory of each.

    pip install numpy pandas
    ninja -C build lamina_cli lamina_read_table
    python3 bench/loading.py [--megabytes 1000] [--columns 50]

Each run is a process of its own, and the file is in the page cache. "wall" is the reading alone,
but for `lamina train`; "cpu" and "memory" are the whole process's, imports included.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PANDAS = """
import sys, time, pandas
start = time.perf_counter()
frame = pandas.read_csv(sys.argv[1])
print(time.perf_counter() - start, frame.size)
"""
TRAIN = "--target 0 --layers out --optimizer adam --epochs 1 --device cpu"


@dataclass(order=True)
class Run:
    wall: float
    cpu: float
    memory: int


def write_table(path: Path, megabytes: float, columns: int) -> int:
    """Returns the number of cells. Blocks of 5 MB repeat, which no reader here can profit by."""
    rows = max(500_000 // columns, 1)
    block = io.BytesIO()
    np.savetxt(block, np.random.default_rng(0).normal(size=(rows, columns)), "%.6f", ",")
    repeats = max(round(megabytes * 1e6 / block.tell()), 1)
    with path.open("wb") as file:
        file.write(",".join(f"x{column}" for column in range(columns)).encode() + b"\n")
        for _ in range(repeats):
            file.write(block.getbuffer())
    return repeats * rows * columns


def measure(command: list[str], cells: int | None) -> Run:
    """With `cells`, the command prints its own time and how many cells it read."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        wall = time.perf_counter() - start
        output.seek(0)
        words = output.read().split()
    if child.returncode != 0 or (cells and int(words[-1]) != cells):
        sys.exit(f"{command[0]} failed: {' '.join(words)}")
    cpu = usage.ru_utime + usage.ru_stime
    return Run(float(words[-2]) if cells else wall, cpu, usage.ru_maxrss * 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is shown")
    parser.add_argument("--build", type=Path, default=Path("build"))
    options = parser.parse_args()
    megabytes, columns = options.megabytes, options.columns
    reader = str(options.build / "lamina_read_table")

    print(f"{'':32}{'MB':>7}{'wall, s':>9}{'cpu, s':>9}{'memory / doubles':>18}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"

        def show(title: str, command: list[str], cells: int, reports: bool = True) -> Run:
            line = [*command, str(path)]
            run = min(measure(line, cells if reports else None) for _ in range(options.repeats))
            size, share = path.stat().st_size / 1e6, run.memory / (8 * cells)
            print(f"{title:32}{size:7.0f}{run.wall:9.2f}{run.cpu:9.2f}{share:18.2f}", flush=True)
            return run

        cells = write_table(path, megabytes, columns)
        theirs = show("pandas.read_csv", [sys.executable, "-c", PANDAS], cells)
        ours = show("read_table", [reader], cells)
        train = [str(options.build / "lamina"), "train", *TRAIN.split()]
        show("lamina train, one linear epoch", train, cells, reports=False)
        show("a tenth of the rows", [reader], write_table(path, megabytes / 10, columns))
        fewer = max(columns // 10, 1)
        show("a tenth of the columns", [reader], write_table(path, megabytes / 10, fewer))
    print(f"read_table is {theirs.wall / ours.wall:.1f}x as fast as pandas.read_csv")


if __name__ == "__main__":
    main()
