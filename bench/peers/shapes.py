"""Jobs that nothing was tuned to: a shape that the user names, or one drawn at random."""

import math
import random
from dataclasses import replace

from .jobs import Job, Layer, Setup, mlp

WIDEST, DEEPEST, LARGEST_BATCH = 4096, 12, 65_536
MOST_STEP_FLOPS = 50e9
MOST_VALUES = 2**26  # Weights and a batch's activations, which each peer holds several times over.
OTHER_ACTIVATIONS = ("leaky_relu", "sigmoid", "tanh", "silu", "gelu")

JOB_SECONDS = 0.06
BATCHES = 4


def rough_step_seconds(job: Job, setup: Setup) -> float:
    """What a peer may take, within a few times. It only sets a job's length."""
    work = job.step_flops / 50e9 + 4e-9 * job.values
    return (work / 100 if setup.gpu else work) + 20e-6 * len(job.layers)


def one_step(inputs: int, layers: tuple[Layer, ...], batch_size: int) -> Job:
    """With MSE and Adam, and a name that marks each residual layer with a plus."""
    widths = "-".join([str(inputs), *(f"{each.width}{'+' * each.residual}" for each in layers)])
    first = layers[0]
    traits = [name for name in first.activations if name != "identity"]
    traits += [first.norm] * bool(first.norm) + ["dropout"] * bool(first.dropout)
    name = ", ".join([widths, *traits, f"batch {batch_size}"])
    return Job(name, inputs, layers, batch_size, batch_size, epochs=1, loss_tolerance=0.1)


def lengthened(step: Job, setup: Setup) -> Job:
    steps = max(round(JOB_SECONDS / rough_step_seconds(step, setup)), 1)
    batches = min(steps, BATCHES)
    return replace(step, rows=batches * step.batch_size, epochs=steps // batches)


def named_shape(widths: list[int], batch_size: int, setup: Setup) -> Job:
    return lengthened(one_step(widths[0], mlp("relu", *widths[1:]), batch_size), setup)


def draw_step(generator: random.Random) -> Job:
    def log_uniform(most: int) -> int:
        return int(math.exp(generator.uniform(0, math.log(most + 1))))

    def chance(share: float) -> bool:
        return generator.random() < share

    inputs, depth, batch_size = map(log_uniform, (WIDEST, DEEPEST, LARGEST_BATCH))
    activation = "relu" if chance(0.5) else generator.choice(OTHER_ACTIVATIONS)
    norms = ["layernorm", "batchnorm"] if batch_size > 1 else ["layernorm"]
    norm = generator.choice(norms) if chance(0.4) else ""
    dropout = 0.2 if chance(0.25) else 0
    residuals = chance(0.3)

    layers, width = [], inputs
    for _ in range(depth - 1):
        residual = residuals and chance(0.5)
        width = width if residual else log_uniform(WIDEST)
        layers.append(Layer(width, (activation,), dropout, norm, residual))
    return one_step(inputs, (*layers, Layer(log_uniform(WIDEST))), batch_size)


def random_shape(generator: random.Random, setup: Setup) -> Job:
    """Widths, depth and batch size are log-uniform, among those that are not too large."""
    while True:
        step = draw_step(generator)
        if step.step_flops <= MOST_STEP_FLOPS and step.values <= MOST_VALUES:
            return lengthened(step, setup)
