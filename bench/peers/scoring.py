"""The loss of a peer's trained weights, found without the peer's help."""

from collections.abc import Callable

import numpy as np

from .data import Array, Samples, Weights
from .jobs import Job

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "tanh": np.tanh,
}

LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "mse": lambda z, y: (z - y) ** 2,
    "bce": lambda z, y: np.logaddexp(0, z) - y * z,
    "cross_entropy": lambda z, y: np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y],
}


def final_loss(model: Job, weights: Weights, samples: Samples) -> float:
    x, y = samples
    for layer, (weight, bias) in zip(model.layers, weights, strict=True):
        x = ACTIVATIONS[layer.activations[0]](x @ weight.T + bias)
    return float(LOSSES[model.loss](x, y).mean(dtype=np.float64))
