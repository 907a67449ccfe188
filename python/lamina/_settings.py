"""Losses, optimizers and schedules, with PyTorch's definitions and defaults.

core/settings.cpp reads these by their `_kind` and the names of their fields.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal, TypeAlias, TypedDict


@dataclass(frozen=True)
class MSE:
    """Mean squared error."""

    _kind: ClassVar[str] = "mse"


@dataclass(frozen=True)
class L1:
    """Mean absolute error."""

    _kind: ClassVar[str] = "l1"


@dataclass(frozen=True)
class Huber:
    """Squared error that turns linear beyond `delta`."""

    _kind: ClassVar[str] = "huber"
    delta: float = 1.0


@dataclass(frozen=True)
class BCEWithLogits:
    """Binary cross-entropy of logits against targets in [0, 1], for any number of outputs."""

    _kind: ClassVar[str] = "bce"
    positive_weights: Sequence[float] = ()


@dataclass(frozen=True)
class CrossEntropy:
    """Cross-entropy of logits against class indices."""

    _kind: ClassVar[str] = "cross_entropy"
    class_weights: Sequence[float] = ()
    label_smoothing: float = 0.0


@dataclass(frozen=True)
class SGD:
    """Stochastic gradient descent. `decoupled` decays the weights as AdamW does."""

    _kind: ClassVar[str] = "sgd"
    lr: float = 1e-3
    _: KW_ONLY
    momentum: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0
    decoupled: bool = False


@dataclass(frozen=True)
class Adam:
    """Adam, with weight decay added to the gradient."""

    _kind: ClassVar[str] = "adam"
    lr: float = 1e-3
    _: KW_ONLY
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0


@dataclass(frozen=True)
class AdamW:
    """Adam with decoupled weight decay."""

    _kind: ClassVar[str] = "adamw"
    lr: float = 1e-3
    _: KW_ONLY
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 1e-2


@dataclass(frozen=True)
class RMSprop:
    """RMSprop. `decoupled` decays the weights as AdamW does."""

    _kind: ClassVar[str] = "rmsprop"
    lr: float = 1e-2
    _: KW_ONLY
    alpha: float = 0.99
    eps: float = 1e-8
    momentum: float = 0.0
    weight_decay: float = 0.0
    decoupled: bool = False


@dataclass(frozen=True)
class ConstantRate:
    """Leaves the learning rate as it is."""

    _kind: ClassVar[str] = "constant"


@dataclass(frozen=True)
class StepDecay:
    """Multiplies the rate by `factor` after every `epochs` epochs."""

    _kind: ClassVar[str] = "step"
    epochs: int = 1
    factor: float = 0.1


@dataclass(frozen=True)
class Cosine:
    """Lowers the rate at every step along half a cosine, to `floor` times its start."""

    _kind: ClassVar[str] = "cosine"
    floor: float = 0.0


@dataclass(frozen=True)
class Plateau:
    """Multiplies the rate by `factor` when the loss stalls, as ReduceLROnPlateau does."""

    _kind: ClassVar[str] = "plateau"
    patience: int = 10
    factor: float = 0.1
    threshold: float = 1e-4


Loss: TypeAlias = MSE | L1 | Huber | BCEWithLogits | CrossEntropy
Optimizer: TypeAlias = SGD | Adam | AdamW | RMSprop
Schedule: TypeAlias = ConstantRate | StepDecay | Cosine | Plateau
BatchSize: TypeAlias = int | Literal["all"]
Task: TypeAlias = Literal["classification", "regression"]


class Hardware(TypedDict, total=False):
    """Where work runs. `stream` is the address of a CUDA stream."""

    device: str
    threads: int | None
    precision: Literal["fp32", "tf32", "bf16", "fp16"]
    path: Literal["auto", "layered", "fused", "resident"]
    stream: int | None


class Recipe(TypedDict, total=False):
    """Changes to the default recipe, which chooses whatever is left out or None."""

    layers: str | None
    initializer: str | None
    loss: Loss | None
    optimizer: Optimizer | None
    lr: float | None
    weight_decay: float | None
    epochs: int | None
    batch_size: BatchSize | None
    patience: int | None
    schedule: Schedule | None
    warmup_steps: int | None
    clip_norm: float | None


class RecipeOnHardware(Recipe, Hardware, total=False):
    """All that `train` and `sweep` pass on by name."""


def refuse_unknown(names: Iterable[str], known: type) -> None:
    """Python checks no name that arrives through `**`, and a misspelt one must not be ignored."""
    fields: Mapping[str, object] = known.__annotations__
    for name in names:
        if name not in fields:
            raise TypeError(f"there is no setting {name!r}; there are {', '.join(fields)}")
