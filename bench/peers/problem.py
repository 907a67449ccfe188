"""A job as the peers are given it."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .data import Array, Samples, Weights, initial_weights
from .jobs import Job


@dataclass(frozen=True)
class Problem:
    job: Job
    x: Array
    y: Array
    # Where the job has several models, each array has a first axis that runs over them.
    weights: Weights
    # The shuffle is drawn for the peers off the clock; only gathering the rows is timed.
    order: Array | None

    @staticmethod
    def of(job: Job, samples: Samples) -> "Problem":
        weights, count = initial_weights(job), len(job.models())
        if count > 1:
            weights = [(np.stack([w] * count), np.stack([b] * count)) for w, b in weights]
        order = np.random.default_rng(2).permutation(job.rows) if job.shuffle else None
        return Problem(job, *samples, weights, order)


def unstack(weights: Weights) -> list[Weights]:
    first = weights[0][0]
    if first.ndim == 2:
        return [weights]
    return [[(w[model], b[model]) for w, b in weights] for model in range(len(first))]


def by_activation(job: Job, layer: int) -> tuple[int, int, int]:
    """A shape for a layer's stacked outputs in which axis 1 runs over its activations."""
    counts = [len(each.activations) for each in job.layers]
    return math.prod(counts[:layer]), counts[layer], -1


class Trainer(Protocol):
    def run(self) -> None:
        """Trains on for the job's length, and waits for the device to finish."""

    def weights(self) -> Weights:
        """A copy, laid out as the problem's are."""
