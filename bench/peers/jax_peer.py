"""Training in JAX, with the whole job compiled as one program."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .data import TRAINED, Weights
from .data import Array as HostArray
from .forms import JaxForm
from .jobs import NORM_EPS, NORM_MOMENTUM, Setup
from .problem import Problem, by_activation

VERSION = jax.__version__
BETA1, BETA2, EPS = 0.9, 0.999, 1e-8

Parameters = list[tuple[Array, ...]]
Batch = Any  # A tree of arrays.

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "relu": jax.nn.relu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "leaky_relu": jax.nn.leaky_relu,
    "silu": jax.nn.silu,
    "gelu": partial(jax.nn.gelu, approximate=False),
}


# Of outputs, targets and the axis that runs over a sample's outputs.
LOSSES: dict[str, Callable[[Array, Array, int], Array]] = {
    "mse": lambda z, y, _: (z - y) ** 2,
    "bce": lambda z, y, _: jax.nn.softplus(z) - y * z,
    "cross_entropy": lambda z, y, axis: -jnp.take_along_axis(jax.nn.log_softmax(z, axis), y, axis),
}


class State(NamedTuple):
    parameters: Parameters
    moments: tuple[Parameters, ...]  # Adam's two, or none.
    steps: Array
    running: Parameters  # The statistics of batch norms, and nothing for other layers.


def configure(setup: Setup) -> None:
    jax.config.update("jax_platforms", setup.device)
    if setup.gpu and setup.precision == "fp32":
        jax.config.update("jax_default_matmul_precision", "highest")  # No TF32.


def sgd(state: State, gradients: Parameters, lr: float) -> State:
    parameters = jax.tree.map(lambda p, g: p - lr * g, state.parameters, gradients)
    return State(parameters, (), state.steps + 1, state.running)


def adam(state: State, gradients: Parameters, lr: float) -> State:
    steps = state.steps + 1
    means = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, state.moments[0], gradients)
    squares = jax.tree.map(lambda v, g: BETA2 * v + (1 - BETA2) * g**2, state.moments[1], gradients)
    rate, scale = lr / (1 - BETA1**steps), lax.rsqrt(1 - BETA2**steps)
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (scale * jnp.sqrt(v) + EPS), state.parameters, means, squares
    )
    return State(parameters, (means, squares), steps, state.running)


OPTIMIZERS = {"sgd": sgd, "adam": adam}


def dropout(x: Array, rate: float, key: Array) -> Array:
    # Each random word serves two elements, in little over half the time of jax.random.bernoulli.
    words = jax.random.bits(key, ((x.size + 1) // 2,), jnp.uint32)
    draws = lax.bitcast_convert_type(words, jnp.uint16).ravel()[: x.size].reshape(x.shape)
    return jnp.where(draws >= round(rate * 2**16), x / (1 - rate), 0)


def cut(rows: HostArray, size: int) -> tuple[HostArray, HostArray]:
    """A stack of whole batches to scan over, and a last batch. Either may be empty."""
    count = len(rows) // size if len(rows) > size else 0
    return rows[: count * size].reshape(count, size, *rows.shape[1:]), rows[count * size :]


def is_empty(batch: Batch) -> bool:
    return not jax.tree.leaves(batch)[0].size


class JaxTrainer:
    def __init__(self, form: JaxForm, setup: Setup, problem: Problem) -> None:
        self.form, self.job = form, problem.job
        self.dtype = jnp.bfloat16 if setup.peer_precision == "bf16" else jnp.float32
        self.feature_axis = -2 if form.columns else -1
        self.data = jax.device_put(self.plan_batches(problem))
        parameters = [(self.orient_weight(a[0]), *a[1:TRAINED]) for a in problem.weights]
        zeros = jax.tree.map(np.zeros_like, parameters)
        moments = (zeros, zeros) if self.job.optimizer == "adam" else ()
        state = State(parameters, moments, np.int32(0), [a[TRAINED:] for a in problem.weights])
        self.state = jax.device_put(jax.tree.map(np.array, state))
        self.compiled = jax.jit(self.train, donate_argnums=0)

    def run(self) -> None:
        self.state = jax.block_until_ready(self.compiled(self.state, *self.data))

    def weights(self) -> Weights:
        state = jax.tree.map(np.array, self.state)
        layers = zip(state.parameters, state.running, strict=True)
        return [(self.orient_weight(w), *rest, *running) for (w, *rest), running in layers]

    def orient_samples(self, samples: Array) -> Array:
        return samples.swapaxes(-1, -2) if self.form.columns else samples

    def orient_weight(self, weight: HostArray) -> HostArray:
        return weight if self.form.columns else weight.swapaxes(-1, -2)

    def plan_batches(self, problem: Problem) -> tuple[Batch, Batch, Batch | None]:
        """The last three arguments of train."""
        size = self.job.batch_size
        samples = problem.x.astype(self.dtype, copy=False), problem.y.reshape(self.job.rows, -1)
        if problem.order is not None:
            return *cut(problem.order, size), samples
        (xs, last_x), (ys, last_y) = (map(self.orient_samples, cut(a, size)) for a in samples)
        return (xs, ys), (last_x, last_y), None

    def train(self, state: State, stack: Batch, last: Batch, source: Batch | None) -> State:
        """With a source, a batch is the numbers of some of its rows. Without, it is (x, y)."""

        def step(state: State, batch: Batch) -> tuple[State, None]:
            x, y = batch if source is None else (self.orient_samples(a[batch]) for a in source)
            gradients, running = jax.grad(self.loss, has_aux=True)(state.parameters, x, y, state)
            state = state._replace(running=running)
            return OPTIMIZERS[self.job.optimizer](state, gradients, self.job.lr), None

        def epoch(state: State, _: None) -> tuple[State, None]:
            if not is_empty(stack):
                state, _ = lax.scan(step, state, stack, unroll=self.form.unroll)
            return (state, None) if is_empty(last) else step(state, last)

        unroll = self.form.unroll if is_empty(stack) else 1
        state, _ = lax.scan(epoch, state, length=self.job.epochs, unroll=unroll)
        return state

    def loss(
        self, parameters: Parameters, x: Array, y: Array, state: State
    ) -> tuple[Array, Parameters]:
        """The sum of the models' losses, which gives each its own gradient, and new statistics."""
        z, running = self.forward(parameters, x, state)
        losses = LOSSES[self.job.loss](z.astype(jnp.float32), y, self.feature_axis)
        return len(self.job.models()) * losses.mean(), running

    def forward(self, parameters: Parameters, x: Array, state: State) -> tuple[Array, Parameters]:
        running = list(state.running)
        for index, layer in enumerate(self.job.layers):
            weight, bias, *norm = (array.astype(self.dtype) for array in parameters[index])
            z = (weight @ x if self.form.columns else x @ weight) + self.spread(bias)
            if norm:
                z, running[index] = self.standardize(z, running[index])
                z = z * self.spread(norm[0]) + self.spread(norm[1])
            z = self.activate(z, index)
            if layer.dropout:
                key = jax.random.fold_in(jax.random.key(index), state.steps)
                z = dropout(z, layer.dropout, key)
            x = x + z if layer.residual else z
        return x, running

    def spread(self, by_feature: Array) -> Array:
        return by_feature[..., None] if self.form.columns else by_feature[..., None, :]

    def standardize(self, x: Array, running: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
        """Over the batch, given running statistics to move on, and otherwise over each sample."""
        axis = -3 - self.feature_axis if running else self.feature_axis
        mean, variance = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
        if running:
            seen = mean, variance * (x.shape[axis] / (x.shape[axis] - 1))
            pairs = zip(running, seen, strict=True)
            running = tuple(old + NORM_MOMENTUM * (new.ravel() - old) for old, new in pairs)
        return (x - mean) * lax.rsqrt(variance + NORM_EPS), running

    def activate(self, x: Array, layer: int) -> Array:
        functions = [ACTIVATIONS[name] for name in self.job.layers[layer].activations]
        if len(functions) == 1:
            return functions[0](x)
        parts = x.reshape(by_activation(self.job, layer))
        return jnp.stack([f(parts[:, i]) for i, f in enumerate(functions)], 1).reshape(x.shape)
