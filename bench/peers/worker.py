"""Times one form of one peer in a process of its own: a pickled Request in, JSON out."""

import json
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from functools import partial

from .cores import confine
from .forms import Form, TorchForm
from .jobs import Setup
from .measurement import Measurement, warm_runs
from .peer_side import Request
from .problem import Problem, Trainer, unstack
from .scoring import final_loss


def load_peer(form: Form, setup: Setup) -> tuple[Callable[[Problem], Trainer], str]:
    """What makes the form's trainer, and the peer's version. The other peer is not imported."""
    if form.one_thread:
        confine(1)
        setup = replace(setup, threads=1)
    if isinstance(form, TorchForm):
        from . import torch_peer

        torch_peer.configure(setup)
        return partial(torch_peer.TorchTrainer, form, setup), torch_peer.VERSION
    from . import jax_peer

    jax_peer.configure(setup)
    return partial(jax_peer.JaxTrainer, form, setup), jax_peer.VERSION


def timed(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(request: Request) -> Measurement:
    make_trainer, version = load_peer(request.form, request.setup)
    samples = request.files.read()
    problem = Problem.of(request.job, samples)

    start = time.perf_counter()
    trainer = make_trainer(problem)
    trainer.run()
    cold = time.perf_counter() - start
    weights = trainer.weights()

    times = [timed(trainer.run)]
    times += [timed(trainer.run) for _ in range(warm_runs(times[0]) - 1)]

    # Scoring comes last because it wakes NumPy's threads.
    models = zip(request.job.models(), unstack(weights), strict=True)
    losses = [final_loss(model, trained, samples) for model, trained in models]
    return Measurement(min(times), cold, losses, remark=f"version {version}")


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        measurement = measure(pickle.load(sys.stdin.buffer))
    print(json.dumps(asdict(measurement)))
