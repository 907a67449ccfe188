"""Made-up data that the jobs can learn, and the weights that every side starts from."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .jobs import Job, Layer

Array = NDArray[Any]
Samples = tuple[Array, Array]
# For each layer, its weight, as [outputs, inputs], and its bias; then a norm's scale and shift;
# then a batch norm's running mean and variance.
Weights = list[tuple[Array, ...]]
TRAINED = 4  # The most of a layer's arrays that an optimizer changes.


def normal(generator: Generator, *shape: int) -> Array:
    return generator.standard_normal(shape, dtype=np.float32)


def fashion(job: Job, generator: Generator) -> Samples:
    """Noisy copies of an image per class. Some labels are wrong, so that the loss levels off."""
    classes = job.widths[-1]
    images = 0.1 * normal(generator, classes, job.inputs)
    labels = generator.integers(classes, size=job.rows)
    x = (images[labels] + 0.3 * normal(generator, job.rows, job.inputs)).clip(0, 1)
    wrong = generator.random(job.rows) < 0.1
    return x, np.where(wrong, generator.integers(classes, size=job.rows), labels)


def himmelblau(job: Job, generator: Generator) -> Samples:
    x = generator.uniform(-6, 6, (job.rows, 2))
    a, b = np.hsplit(x, 2)
    return x, ((a**2 + b - 11) ** 2 + (a + b**2 - 7) ** 2) / 100 + normal(generator, job.rows, 1)


def circles(job: Job, generator: Generator) -> Samples:
    inner = generator.random((job.rows, 1)) < 0.5
    angle = generator.uniform(0, 2 * np.pi, (job.rows, 1))
    x = np.where(inner, 0.8, 1) * np.hstack([np.cos(angle), np.sin(angle)])
    return x + 0.03 * normal(generator, job.rows, 2), inner


def saddle(job: Job, generator: Generator) -> Samples:
    """Shallow, since on a steep one SGD is chaotic and final losses cannot be compared."""
    x = normal(generator, job.rows, 2)
    a, b = np.hsplit(x, 2)
    return x, (2 * a**2 - b**2) / 8 + 0.01 * normal(generator, job.rows, 1)


def teacher(job: Job, generator: Generator) -> Samples:
    """A random tanh layer's outputs, with noise."""
    outputs = job.widths[-1]
    x = normal(generator, job.rows, job.inputs)
    signal = np.tanh(x @ normal(generator, job.inputs, outputs) / math.sqrt(job.inputs))
    return x, signal + 0.1 * normal(generator, job.rows, outputs)


def boston(job: Job, generator: Generator) -> Samples:
    """Standardised features, and targets with the mean and spread of the house prices."""
    x, y = teacher(job, generator)
    return x, 22.5 + 14 * y


MAKERS = {make.__name__: make for make in (fashion, himmelblau, circles, saddle, teacher, boston)}


@dataclass(frozen=True)
class DataFiles:
    folder: Path

    @property
    def features(self) -> Path:
        return self.folder / "x.npy"

    @property
    def targets(self) -> Path:
        return self.folder / "y.npy"

    def write(self, job: Job) -> None:
        x, y = MAKERS[job.data](job, np.random.default_rng(0))
        self.folder.mkdir()
        np.save(self.features, x.astype(np.float32))
        np.save(self.targets, y.astype(np.int64 if job.loss == "cross_entropy" else np.float32))

    def read(self) -> Samples:
        return np.load(self.features), np.load(self.targets)


def initial_weights(job: Job) -> Weights:
    """Distributed as PyTorch's are, and alike for all of a job's models."""
    generator = np.random.default_rng(1)

    def uniform(inputs: int, *shape: int) -> Array:
        return (generator.uniform(-1, 1, shape) / math.sqrt(inputs)).astype(np.float32)

    def of_norm(layer: Layer) -> list[Array]:
        values = {"": (), "layernorm": (1, 0), "batchnorm": (1, 0, 0, 1)}[layer.norm]
        return [np.full(layer.width, value, np.float32) for value in values]

    return [
        (uniform(inputs, layer.width, inputs), uniform(inputs, layer.width), *of_norm(layer))
        for inputs, layer in zip(job.widths, job.layers, strict=False)
    ]
