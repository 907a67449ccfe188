"""Imports one peer, and times each Request in a fork of itself. Pickles come in and go out."""

import importlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection

from .cores import confine
from .forms import Form, TorchForm
from .jobs import Setup
from .measurement import Failure, Measurement, warm_runs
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
    os.environ.update(request.environment())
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


def answer(request: Request, pipe: Connection) -> None:
    try:
        pipe.send(measure(request))
    except Exception as error:
        pipe.send(Failure(repr(error)[:200]))


def in_a_fork(request: Request, seconds: float) -> object:
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=answer, args=(request, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else Failure("ran out of time")
    except EOFError:
        return Failure("crashed")
    finally:
        child.kill()
        child.join()


def serve(package: str) -> None:
    # Whatever a peer prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    importlib.import_module(f".{package}_peer", __package__)
    while True:
        try:
            request, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        pickle.dump(in_a_fork(request, seconds), answers)


if __name__ == "__main__":
    serve(sys.argv[1])
