"""Several processes that share a job."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Communicator(Protocol):
    """What lamina needs of an mpi4py communicator. It only calls collectives."""

    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    def Allreduce(self, own: NDArray[Any], total: NDArray[Any], /) -> None: ...
    def Allgather(self, own: NDArray[Any], every: NDArray[Any], /) -> None: ...


class Ranks:
    """A communicator as the library calls it."""

    def __init__(self, communicator: Communicator) -> None:
        self.rank, self.size = communicator.rank, communicator.size
        self.gather = communicator.Allgather
        self._reduce = communicator.Allreduce

    def sum(self, values: NDArray[np.float32]) -> None:
        self._reduce(values.copy(), values)


def ranks_of(communicator: Communicator | None) -> Ranks | None:
    return None if communicator is None else Ranks(communicator)
