"""Trains multilayer perceptrons on GPUs and CPUs."""

from typing import TYPE_CHECKING

from . import _core
from ._errors import (
    ArgumentError,
    DataWarning,
    DeviceError,
    DivergedError,
    Error,
    FileError,
    OutOfMemoryError,
)
from ._fitting import SweepResult, sweep, train
from ._model import Model, Predictor
from ._results import DeviceInfo, Epoch, Evaluation, History, Metrics, Placement
from ._settings import (
    L1,
    MSE,
    SGD,
    Adam,
    AdamW,
    BCEWithLogits,
    ConstantRate,
    Cosine,
    CrossEntropy,
    Hardware,
    Huber,
    Loss,
    Optimizer,
    Plateau,
    Recipe,
    RMSprop,
    Schedule,
    StepDecay,
)
from ._trainer import Trainer

__version__: str = _core.version()
#: False where pip found no CUDA toolkit, and built lamina for the CPU alone.
built_with_cuda: bool = _core.built_with_cuda


def devices() -> list[DeviceInfo]:
    """The CPU, the reference and every usable GPU. This starts CUDA where it is installed."""
    return _core.devices()


if TYPE_CHECKING:
    from .estimators import MLPClassifier as MLPClassifier
    from .estimators import MLPRegressor as MLPRegressor
else:

    def __getattr__(name: str) -> object:
        """The estimators are imported at first use, as they need scikit-learn."""
        if name not in ("MLPClassifier", "MLPRegressor"):
            raise AttributeError(f"module 'lamina' has no attribute {name!r}")
        from . import estimators

        return getattr(estimators, name)


__all__ = [
    "L1", "MSE", "SGD", "Adam", "AdamW", "ArgumentError", "BCEWithLogits", "ConstantRate", "Cosine",
    "CrossEntropy", "DataWarning", "DeviceError", "DeviceInfo", "DivergedError", "Epoch", "Error",
    "Evaluation", "FileError", "Hardware", "History", "Huber", "Loss", "Metrics", "Model",
    "Optimizer", "OutOfMemoryError", "Placement", "Plateau", "Predictor", "RMSprop", "Recipe",
    "Schedule", "StepDecay", "SweepResult", "Trainer", "built_with_cuda", "devices", "sweep",
    "train",
]  # fmt: skip
