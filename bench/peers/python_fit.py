"""Times `fit` from Python beside the same fit in C++, each in a new process for every round.

PYTHONPATH=build/python python3 -m bench.peers.python_fit
"""

import argparse
import importlib
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from .cores import confine
from .data import DataFiles
from .jobs import Setup, standard_jobs
from .lamina_side import Lamina, layer_text, named_weights, write_safetensors
from .measurement import ROOT


def time_python(side: Lamina, imports: list[str]) -> tuple[float, float, float]:
    """The seconds as the caller sees them, those that the library counts, and the final loss."""
    for name in imports:
        importlib.import_module(name)
    import lamina

    job, setup = side.job, side.setup
    x, y = side.files.read()
    model = lamina.Model(job.inputs, layer_text(job))
    model.load_tensors(side.weights_file)
    start = time.perf_counter()
    trainer = lamina.Trainer(
        model, lamina.CrossEntropy(), lamina.SGD(job.lr), device=setup.device, threads=setup.threads
    )
    history = trainer.fit(x, y, epochs=job.epochs, batch_size=job.batch_size)
    return time.perf_counter() - start, history.seconds, trainer.evaluate(x, y).loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lamina", type=Path, default=ROOT / "build/lamina", help="the program")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--torch", choices=["first", "last"], help="import PyTorch too")
    options = parser.parse_args()
    imports = {"first": ["torch", "lamina"], "last": ["lamina", "torch"]}.get(options.torch, [])
    setup = Setup(options.device, options.threads, "fp32")
    confine(setup.threads)

    job = standard_jobs(setup)["fashion"]
    seconds: dict[str, list[float]] = {"C++": [], "Python": [], "Python, outside the fit": []}
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        files = DataFiles(Path(folder, job.name))
        files.write(job)
        side = Lamina(options.lamina, setup, job, files, time.monotonic() + 3600)
        write_safetensors(side.weights_file, named_weights(job))
        for _ in range(options.rounds):
            whole, inside, loss = pool.submit(time_python, side, imports).result()
            time.sleep(1)  # For that process to end, and the next to start and fall idle.
            theirs = side.train(runs=1)
            if abs(loss / theirs["train"]["loss"] - 1) > 1e-4:
                sys.exit(f"the losses differ: {loss} and {theirs['train']['loss']}")
            new = theirs["train_seconds"], whole, whole - inside
            for times, value in zip(seconds.values(), new, strict=True):
                times.append(value)

    for name, times in seconds.items():
        best, median = 1e3 * min(times), 1e3 * statistics.median(times)
        print(f"{name:<24} best {best:6.1f} ms, median {median:6.1f} ms")
    print(f"Python takes {min(seconds['Python']) / min(seconds['C++']):.3f} times as long, at best")


if __name__ == "__main__":
    main()
