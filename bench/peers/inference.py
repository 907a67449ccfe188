"""Times predictions in lamina, PyTorch and ONNX Runtime on a CPU, and prints Markdown."""

import argparse
import math
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from .__main__ import positive, shape
from .cores import confine, usable_cpus
from .data import DataFiles, initial_weights
from .inference_peers import FORMS
from .jobs import Job, Setup, mlp
from .lamina_side import Lamina, named_weights, write_safetensors
from .measurement import MOST_RUNS, ROOT
from .report import Row, table

SHAPES = [[32, 64, 64, 16], [32, 64, 64, 64, 16], [3, 48, 100, 20, 1], [784, 256, 10]]
BATCHES = [1, 64, 1024, 65_536]
TURN_SECONDS = 120

Timing = tuple[float, list[float]]  # Seconds for a batch, and its first row of outputs.


def seconds_for(calls: int, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return time.perf_counter() - start


def time_peer(side: str, form: str, job: Job, files: DataFiles, threads: int) -> Timing:
    work = FORMS[side][form](initial_weights(job), files.read()[0], threads)
    first_row = np.asarray(work())[0].tolist()
    calls = 1
    while seconds_for(calls, work) < 0.01:
        calls *= 2
    return min(seconds_for(calls, work) for _ in range(MOST_RUNS)) / calls, first_row


def compare(job: Job, setup: Setup, program: Path, folder: Path) -> Row:
    files = DataFiles(folder)
    files.write(job)
    lamina = Lamina(program, setup, job, files, time.monotonic() + TURN_SECONDS)
    write_safetensors(lamina.weights_file, named_weights(job))
    peak_flops = lamina.peak_flops()
    ours = lamina.ask()
    best = dict.fromkeys(FORMS, math.inf)
    for side, forms in FORMS.items():
        # In a fresh process, so that no thread pool outlives its turn.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            for form in forms:
                seconds, outputs = pool.submit(
                    time_peer, side, form, job, files, setup.threads
                ).result()
                np.testing.assert_allclose(ours["outputs"], outputs, atol=1e-5)
                best[side] = min(best[side], seconds)
    flops = 2 * sum(job.weight_counts) * job.rows
    return {
        "network": job.name,
        "rows": f"{job.rows:,}",
        **{
            f"{side}, µs": f"{1e6 * s:,.2f}"
            for side, s in {"lamina": ours["seconds"], **best}.items()
        },
        "to fastest peer": f"{min(best.values()) / ours['seconds']:.3g}x",
        "of peak": f"{flops / ours['seconds'] / peak_flops:.0%}",
        "path": ours["remark"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.peers.inference", description=__doc__)
    add = parser.add_argument
    add("--threads", type=positive, default=len(usable_cpus()), help="default: all")
    add("--shape", type=shape, action="append", help="widths, such as 32-64-64-16")
    add("--batch-size", type=positive, action="append", help=f"default: each of {BATCHES}")
    add("--lamina", type=Path, default=ROOT / "build/lamina", metavar="PATH")
    options = parser.parse_args()
    confine(options.threads)
    setup = Setup("cpu", options.threads, "fp32")
    rows = []
    for widths in options.shape or SHAPES:
        for batch in options.batch_size or BATCHES:
            name = "-".join(map(str, widths))
            job = Job(name, widths[0], mlp("relu", *widths[1:]), batch, batch, epochs=1)
            with TemporaryDirectory(prefix="lamina-peers-") as folder:
                rows.append(compare(job, setup, options.lamina.resolve(), Path(folder, "data")))
    print(table(rows))


if __name__ == "__main__":
    main()
