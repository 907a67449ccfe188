"""Times one rank against several, of one thread each, on `narrow` and on a sweep: [RANKS]."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "lamina"
ROUNDS = 5
COMMON = "--device cpu --threads 1 --loss mse --optimizer adam --validation 0 --no-diagnosis --json"
# For each job: its rows, inputs and outputs, the key of lamina's own time, and its options.
JOBS = {
    "narrow": (
        (16_384, 32, 16),
        "train_seconds",
        "train --layers 64,relu,64,relu,64,relu,out --batch-size all --epochs 200",
    ),
    "sweep": (
        (506, 13, 1),
        "train_seconds",
        "sweep --layers 16,{relu|sigmoid|tanh},8,{relu|sigmoid|tanh},1,{relu|sigmoid|tanh} "
        "--lr 0.01 --batch-size all --epochs 300 --folds 5 --repeats 3",
    ),
}


def run(ranks: int, options: str, key: str, folder: str) -> tuple[float, float]:
    """lamina's own time, and that of the whole job with its launcher."""
    command, *rest = shlex.split(f"{options} x.npy --labels y.npy {COMMON}")
    launcher = ["mpirun", "--allow-run-as-root", "-n", str(ranks)] if ranks > 1 else []
    start = time.perf_counter()
    done = subprocess.run(
        [*launcher, PROGRAM, command, *rest], cwd=folder, capture_output=True, check=True
    )
    return json.loads(done.stdout)[key], time.perf_counter() - start


def main(ranks: int) -> None:
    print(f"| job | one rank | {ranks} ranks | ratio | the same, as whole processes |")
    print("| --- | --- | --- | --- | --- |")
    generator = np.random.default_rng(0)
    for name, ((rows, inputs, outputs), key, options) in JOBS.items():
        with TemporaryDirectory() as folder:
            x = generator.standard_normal((rows, inputs), np.float32)
            np.save(f"{folder}/x.npy", x)
            np.save(f"{folder}/y.npy", np.tanh(x[:, :outputs] * x[:, -outputs:]))
            times = [[run(n, options, key, folder) for n in (1, ranks)] for _ in range(ROUNDS)]
        (one, whole_one), (all_, whole_all) = np.min(times, axis=0)
        print(
            f"| {name} | {one:.2f} s | {all_:.2f} s | {one / all_:.2f}x "
            f"| {whole_one:.2f} s, {whole_all:.2f} s, {whole_one / whole_all:.2f}x |"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2)
