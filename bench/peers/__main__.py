"""Times lamina, PyTorch and JAX on the same jobs, and prints the results as Markdown."""

import argparse
import math
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from .contest import Contest
from .cores import confine, usable_cpus
from .jobs import Job, Setup, standard_jobs
from .measurement import ROOT
from .report import report
from .shapes import named_shape, random_shape


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def shape(text: str) -> list[int]:
    if "-" not in text:
        raise ValueError(text)
    return [positive(width) for width in text.split("-")]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m bench.peers", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--threads", type=positive, default=len(usable_cpus()), help="default: all")
    add("--precision", choices=["fp32", "bf16"], default="fp32", help="on a CPU, lamina's only")
    add("--jobs", metavar="A,B", help="standard jobs; default: all, if no shape is asked for")
    add("--shape", type=shape, action="append", default=[], help="widths, such as 300-500-77-5")
    add("--batch-size", type=positive, default=256, help="for --shape; default: 256")
    add("--random", type=positive, default=0, metavar="N", help="add N log-uniform shapes")
    add("--seed", type=int, help="for --random; default: new shapes each time")
    add("--paths", action="store_true", help="also time lamina with each path forced")
    add("--rounds", type=positive, default=3, help="turns that each side gets; default: 3")
    add("--budget", type=positive, default=math.inf, metavar="SECONDS", help="skip what is left")
    add("--lamina", type=Path, default=ROOT / "build/lamina", metavar="PATH")
    return parser


def choose_jobs(options: argparse.Namespace, setup: Setup) -> list[Job]:
    generator = random.Random(options.seed)
    extra = [named_shape(widths, options.batch_size, setup) for widths in options.shape]
    extra += [random_shape(generator, setup) for _ in range(options.random)]
    standard = standard_jobs(setup)
    if not options.jobs:
        return extra or list(standard.values())
    try:
        return [standard[name] for name in options.jobs.split(",")] + extra
    except KeyError as name:
        raise SystemExit(f"there is no job {name}; choose from {', '.join(standard)}") from None


def main() -> None:
    options = make_parser().parse_args()
    if options.threads > len(usable_cpus()):
        raise SystemExit(
            f"--threads {options.threads} exceeds the {len(usable_cpus())} usable CPUs"
        )
    setup = Setup(options.device, options.threads, options.precision)
    deadline = time.monotonic() + options.budget
    confine(setup.threads)
    with TemporaryDirectory(prefix="lamina-peers-") as folder:
        contests = [
            Contest(job, setup, options.lamina.resolve(), Path(folder, str(index)), options.paths)
            for index, job in enumerate(choose_jobs(options, setup))
        ]
        # Every job has a round before any has another, which is what a short budget needs.
        for _ in range(options.rounds):
            for contest in contests:
                contest.play_round(deadline)
    print(report(contests, setup))


if __name__ == "__main__":
    main()
