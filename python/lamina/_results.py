"""What lamina reports. core/results.cpp fills these in by position."""

from dataclasses import dataclass, field
from typing import Any

from ._errors import Error


@dataclass(frozen=True)
class Metrics:
    """Means over rows, in the targets' own units. Those that do not suit the loss are None."""

    loss: float
    accuracy: float | None
    mse: float | None
    r2: float | None


@dataclass(frozen=True)
class Epoch:
    """One pass over the training rows. `number` counts from 1, and `train` is with dropout."""

    number: int
    train: Metrics
    validation: Metrics | None
    rate: float
    seconds: float


@dataclass(frozen=True)
class History:
    """One fit. The model holds the weights of `kept_epoch`."""

    epochs: list[Epoch] = field(repr=False)
    steps: int
    seconds: float
    kept_epoch: int
    resumed_epochs: int
    stopped: bool


@dataclass(frozen=True)
class Placement:
    """Where work ran, and why."""

    device: str
    precision: str
    path: str
    hardware: str
    reason: str
    path_reason: str


@dataclass(frozen=True)
class DeviceInfo:
    """A device, under the name that `device=` takes."""

    device: str
    hardware: str
    precisions: list[str]


@dataclass(frozen=True)
class Evaluation:
    """How one variant of a sweep did. `score` is the mean of `scores`, or NaN if it failed."""

    options: dict[str, Any]
    score: float
    deviation: float
    scores: list[float] = field(repr=False)
    train: Metrics = field(repr=False)
    validation: Metrics = field(repr=False)
    parameters: int
    failure: Error | None
