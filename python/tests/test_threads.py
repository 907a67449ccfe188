import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytest
from support import blobs, run_python, same_weights, trainer_for

import lamina

FOR_EVER = 10**8  # Epochs.
X, Y = blobs(3000)


def has_learnt(trainer: lamina.Trainer) -> bool:
    return trainer.evaluate(X, Y).loss < trainer_for().evaluate(X, Y).loss / 2


@contextmanager
def alarm(handler: Callable[..., Any], again: float = 0) -> Iterator[None]:
    """Calls the handler a moment later, as a signal does."""
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3, again)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@contextmanager
def fitting_meanwhile(trainer: lamina.Trainer) -> Iterator[None]:
    """The fit ends only once this thread has run the block, so it must release the GIL."""
    begun, enough = threading.Event(), threading.Event()

    def on_epoch(_: lamina.Epoch) -> bool:
        begun.set()
        return enough.is_set()

    with ThreadPoolExecutor() as pool:
        fit = pool.submit(trainer.fit, X, Y, epochs=FOR_EVER, on_epoch=on_epoch)
        try:
            assert begun.wait(60)
            yield
        finally:
            enough.set()
    assert fit.result().stopped


def test_other_threads_run_during_a_fit_and_ctrl_c_keeps_what_it_learnt() -> None:
    # The fit has no callback, and ends only if a Python thread gets to interrupt it.
    interrupt = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    trainer = trainer_for()
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        trainer.fit(X, Y, epochs=FOR_EVER)
    signal.signal(signal.SIGINT, before)
    assert has_learnt(trainer)
    assert trainer.fit(X, Y).steps == 12


@pytest.mark.parametrize(
    "work",
    [
        lambda: lamina.train(X, Y, epochs=FOR_EVER, stopping_share=0),
        lambda: lamina.sweep(X, Y, {"lr": [0.01, 0.001]}, epochs=FOR_EVER, stopping_share=0),
    ],
    ids=["train", "sweep"],
)
def test_ctrl_c_ends_long_work(work: Callable[[], object]) -> None:
    with alarm(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        work()


def test_ctrl_c_ends_the_wait_for_a_turn() -> None:
    trainer = trainer_for(threads=1)
    with (
        fitting_meanwhile(trainer),
        alarm(signal.default_int_handler),
        pytest.raises(KeyboardInterrupt),
    ):
        trainer.model.tensors()


def test_a_signal_handler_cannot_reach_a_model_in_the_middle_of_an_epoch() -> None:
    trainer = trainer_for()
    with (
        alarm(lambda *_: trainer.model.tensors(), again=0.3),
        pytest.raises(RuntimeError, match="on_epoch"),
    ):
        trainer.fit(X, Y, epochs=FOR_EVER)


def test_a_trainer_may_end_while_another_fits_its_model() -> None:
    trainer = trainer_for(threads=1)
    other = lamina.Trainer(trainer.model, lamina.CrossEntropy(), lamina.SGD())
    other.step(X, Y)
    with fitting_meanwhile(trainer):
        del other
    assert has_learnt(trainer)


def test_threads_that_share_a_trainer_take_turns() -> None:
    shared, alone = trainer_for(threads=1), trainer_for(threads=1)

    def step_and_look(_: int) -> None:
        shared.step(X[:500], Y[:500])
        shared.model.predict(X[:5])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(step_and_look, range(200)))
    for _ in range(200):
        alone.step(X[:500], Y[:500])
    assert same_weights(shared.model, alone.model)


def test_threads_share_a_predictor() -> None:
    predictor = lamina.Predictor(lamina.Model(4, "64,relu,64,relu,3"))
    batches = [X[:rows] for rows in (1, 30, 3000) * 20]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(predictor.outputs, batches))
    for batch, result in zip(batches, results, strict=True):
        np.testing.assert_array_equal(result, predictor.outputs(batch))


def test_a_program_may_exit_while_daemon_threads_train() -> None:
    code = """
import threading, time, support
x, y = support.blobs()
def steps():
    trainer = support.trainer_for()
    while True:
        trainer.step(x, y)
def fit():
    support.trainer_for().fit(x, y, epochs=10**8, on_epoch=lambda _: time.sleep(0.001))
for work in (steps, steps, fit):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.3)
print("done")
"""
    assert run_python(code) == "done\n"
