"""Training and sweeping on several ranks, for which threads stand in."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pytest
from numpy.typing import NDArray

import lamina

Array = NDArray[Any]
Result = TypeVar("Result")

X = np.random.default_rng(0).standard_normal((90, 4), np.float32)
Y = X[:, :1] * X[:, 1:2]


class Rank:
    """Has the collectives of an mpi4py communicator."""

    def __init__(self, rank: int, table: list[Array], barrier: threading.Barrier) -> None:
        self.rank, self.size = rank, len(table)
        self._table, self._barrier = table, barrier

    def _share(self, own: Array) -> Array:
        self._table[self.rank] = own.copy()
        self._barrier.wait()
        every = np.stack(self._table)
        self._barrier.wait()
        return every

    def Allreduce(self, own: Array, total: Array) -> None:
        total[:] = self._share(own).sum(axis=0)

    def Allgather(self, own: Array, every: Array) -> None:
        every[:] = self._share(own).ravel()


def on_ranks(work: Callable[[Rank], Result], count: int = 3) -> list[Result]:
    table, barrier = [np.empty(0)] * count, threading.Barrier(count, timeout=60)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, [Rank(rank, table, barrier) for rank in range(count)]))


def outputs_after_fit(communicator: Rank | None, lr: float = 0.05) -> Array:
    model = lamina.Model(4, "8,batchnorm,tanh,dropout:0.2,1")
    trainer = lamina.Trainer(
        model, lamina.MSE(), lamina.SGD(lr), communicator=communicator, device="cpu"
    )
    trainer.fit(X, Y, epochs=3, batch_size=32)
    return model.predict(X)


def test_ranks_train_as_one_process() -> None:
    first, *others = on_ranks(outputs_after_fit)
    np.testing.assert_allclose(first, outputs_after_fit(None), atol=2e-5)
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_ranks_with_other_options_are_all_refused() -> None:
    def fit(communicator: Rank) -> None:
        with pytest.raises(lamina.ArgumentError, match="learning rate"):
            outputs_after_fit(communicator, 0.1 + communicator.rank)

    on_ranks(fit)


def test_ranks_sweep_as_one_process() -> None:
    def sweep(communicator: Rank | None) -> lamina.SweepResult:
        grid = {"layers": "{4|8},tanh,out"}
        return lamina.sweep(X, Y, grid, communicator=communicator, epochs=5, device="cpu")

    results = on_ranks(sweep)
    assert [result.ranking for result in results] == [sweep(None).ranking] * 3
    assert [result.model is not None for result in results] == [True, False, False]
