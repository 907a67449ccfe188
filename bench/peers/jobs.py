"""What a job is, and the eight standard ones."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Literal

TINY_WEIGHTS = 4096
NORM_EPS, NORM_MOMENTUM, LEAK = 1e-5, 0.1, 0.01


@dataclass(frozen=True)
class Setup:
    device: str
    threads: int
    precision: str

    @property
    def gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def peer_precision(self) -> str:
        return self.precision if self.gpu else "fp32"


@dataclass(frozen=True)
class Target:
    """The least speed for lamina, as a multiple of another's."""

    least: float
    of: Literal["peer", "peak", "GEMMs"] = "peer"


@dataclass(frozen=True)
class Layer:
    """A linear layer, and then its norm, activation, dropout and residual, in that order."""

    width: int
    # With alternatives here, a job trains a model for every combination.
    activations: tuple[str, ...] = ("identity",)
    dropout: float = 0
    norm: str = ""  # Or layernorm or batchnorm.
    residual: bool = False


@dataclass(frozen=True)
class Job:
    name: str
    inputs: int
    layers: tuple[Layer, ...]
    rows: int
    batch_size: int
    epochs: int
    data: str = "teacher"
    loss: str = "mse"
    optimizer: str = "adam"
    lr: float = 1e-3
    shuffle: bool = False
    target: Target | None = None
    # The share by which final losses may differ. It is wide where sides draw their own shuffles
    # and masks, and for shapes that may magnify rounding.
    loss_tolerance: float = 0.02

    @property
    def widths(self) -> list[int]:
        return [self.inputs, *(layer.width for layer in self.layers)]

    @property
    def weight_counts(self) -> list[int]:
        return [inputs * outputs for inputs, outputs in pairwise(self.widths)]

    @property
    def tiny(self) -> bool:
        return sum(self.weight_counts) <= TINY_WEIGHTS

    @property
    def steps(self) -> int:
        return self.epochs * math.ceil(self.rows / self.batch_size)

    @property
    def values(self) -> int:
        return sum(self.weight_counts) + self.batch_size * sum(self.widths)

    @property
    def step_flops(self) -> int:
        """Of three matrix products a layer, less the first layer's input gradient."""
        return 2 * (3 * sum(self.weight_counts) - self.weight_counts[0]) * self.batch_size

    @property
    def flops(self) -> int:
        return self.step_flops // self.batch_size * self.rows * self.epochs * len(self.models())

    def models(self) -> list["Job"]:
        """A job for each combination of activations, with the last layer's changing fastest."""
        choices = [
            [replace(layer, activations=(name,)) for name in layer.activations]
            for layer in self.layers
        ]
        return [replace(self, layers=layers) for layers in product(*choices)]


def mlp(activation: str, *widths: int) -> tuple[Layer, ...]:
    return (*(Layer(width, (activation,)) for width in widths[:-1]), Layer(widths[-1]))


def standard_targets(setup: Setup) -> dict[str, Target | None]:
    bf16 = setup.precision == "bf16"
    if setup.gpu:
        return {
            **dict.fromkeys(("fashion", "fashion-dropout"), Target(2)),
            **dict.fromkeys(("himmelblau", "circles", "minibatch", "boston27"), Target(5)),
            "narrow": Target(3) if bf16 else None,
            "wide": Target(0.9, "GEMMs"),
        }
    arithmetic_bound = Target(2) if bf16 else Target(0.8, "peak")
    return {
        **dict.fromkeys(("fashion", "fashion-dropout", "narrow", "wide"), arithmetic_bound),
        **dict.fromkeys(("himmelblau", "circles", "boston27"), Target(3)),
        "minibatch": Target(2),
    }


def standard_jobs(setup: Setup) -> dict[str, Job]:
    fashion = Job(
        "fashion", 784, mlp("relu", 256, 10), rows=60_000, batch_size=256, epochs=1,
        data="fashion", loss="cross_entropy", optimizer="sgd", lr=0.1, shuffle=True,
        loss_tolerance=0.1,
    )  # fmt: skip
    with_dropout = (Layer(256, ("relu",), 0.2), Layer(256, ("relu",), 0.5), Layer(10))
    mixes = tuple(Layer(width, ("relu", "sigmoid", "tanh")) for width in (16, 8, 1))
    narrow, wide = (2**18, 8192) if setup.gpu else (16_384, 1024)
    jobs = [
        fashion,
        replace(fashion, name="fashion-dropout", layers=with_dropout, lr=0.5),
        Job("himmelblau", 2, mlp("sigmoid", 6, 2, 1), rows=600, batch_size=600, epochs=10_000,
            data="himmelblau"),
        Job("circles", 2, mlp("relu", 10, 10, 1), rows=800, batch_size=800, epochs=1000,
            data="circles", loss="bce", optimizer="sgd", lr=0.1),
        Job("minibatch", 2, mlp("tanh", 4, 4, 1), rows=700, batch_size=10, epochs=50,
            data="saddle", optimizer="sgd", lr=0.03),
        Job("boston27", 13, mixes, rows=404, batch_size=404, epochs=100, data="boston", lr=0.01),
        Job("narrow", 32, mlp("relu", 64, 64, 64, 16), rows=narrow, batch_size=narrow, epochs=20),
        Job("wide", 1024, mlp("relu", 1024, 1024, 1024), rows=wide, batch_size=wide, epochs=5),
    ]  # fmt: skip
    targets = standard_targets(setup)
    return {job.name: replace(job, target=targets[job.name]) for job in jobs}
