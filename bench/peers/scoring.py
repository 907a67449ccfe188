"""The loss of a peer's trained weights, found without the peer's help."""

from collections.abc import Callable

import numpy as np

from .data import Array, Samples, Weights
from .jobs import LEAK, NORM_EPS, Job


def sigmoid(x: Array) -> Array:
    return np.asarray((1 + np.tanh(x / 2)) / 2)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, LEAK * x),
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * sigmoid(1.5957691 * x + 0.0713548 * x * x * x),  # To within 0.0005.
    "tanh": np.tanh,
}

LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "mse": lambda z, y: (z - y) ** 2,
    "bce": lambda z, y: np.logaddexp(0, z) - y * z,
    "cross_entropy": lambda z, y: np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y],
}


def normalize(x: Array, scale: Array, shift: Array, *running: Array) -> Array:
    mean, variance = running or (x.mean(1, keepdims=True), x.var(1, keepdims=True))
    return np.asarray((x - mean) / np.sqrt(variance + NORM_EPS) * scale + shift)


def final_loss(model: Job, weights: Weights, samples: Samples) -> float:
    x, y = samples
    for layer, (weight, bias, *norm) in zip(model.layers, weights, strict=True):
        z = x @ weight.T + bias
        z = ACTIVATIONS[layer.activations[0]](normalize(z, *norm) if norm else z)
        x = x + z if layer.residual else z
    return float(LOSSES[model.loss](x, y).mean(dtype=np.float64))
