"""Training with settings that the caller chooses, by whole fits or step by step."""

from collections.abc import Callable, Sequence
from typing import Unpack, overload

import numpy as np

from . import _core
from ._arrays import (
    Array,
    Floats,
    Out,
    Values,
    check_stream,
    destination,
    is_on_gpu,
    is_tensor,
    rows_in_place,
)
from ._model import FilePath, Model
from ._ranks import Communicator, ranks_of
from ._results import Epoch, History, Metrics, Placement
from ._settings import (
    BatchSize,
    BCEWithLogits,
    CrossEntropy,
    Hardware,
    Loss,
    Optimizer,
    Schedule,
    refuse_unknown,
)


def _is_true(answer: object) -> bool:
    """Merely truthy will not do: a callback that logs may return a count of characters."""
    return answer is True or answer is np.True_


class Trainer:
    """Trains one model. The optimizer's state carries over from call to call.

    Threads that share a trainer, or its model, take turns.
    """

    def __init__(
        self,
        model: Model,
        loss: Loss | None,
        optimizer: Optimizer,
        *,
        seed: int = 0,
        clip_norm: float | None = None,
        frozen: Sequence[int] = (),
        communicator: Communicator | None = None,
        **hardware: Unpack[Hardware],
    ) -> None:
        """With no loss, it trains by `forward`, `backward` and `update` alone.

        `seed` fixes the shuffles and dropout. `frozen` lists positions of layers to leave alone.
        With an mpi4py `communicator`, its ranks share each batch, and must all make the same calls.
        """
        refuse_unknown(hardware, Hardware)
        options = {
            "loss": loss,
            "optimizer": optimizer,
            "seed": seed,
            "clip_norm": clip_norm,
            "frozen": frozen,
            "communicator": ranks_of(communicator),
        }
        self._core = _core.Trainer(model._core, {**options, **hardware})
        self._model = model
        self._stream = hardware.get("stream") or 0
        self._classifies = isinstance(loss, BCEWithLogits | CrossEntropy)

    @property
    def model(self) -> Model:
        return self._model

    def fit(
        self,
        x: Values,
        y: Values,
        weights: Values | None = None,
        *,
        epochs: int = 1,
        batch_size: BatchSize = 256,
        shuffle: bool = True,
        validation: tuple[Values, Values] | tuple[Values, Values, Values] | None = None,
        patience: int = 0,
        schedule: Schedule | None = None,
        warmup_steps: int = 0,
        on_epoch: Callable[[Epoch], object] | None = None,
        checkpoint: FilePath | None = None,
        resume: bool = False,
    ) -> History:
        """Trains for some epochs. With `patience`, the model gets its best epoch's weights.

        `on_epoch` may use the model, and ends the fit by returning True. If it raises, or Ctrl-C
        does, the fit ends in the same way before the exception goes on.
        """
        self._model._encoding.refuse_blurring(x, "x")
        if not self._classifies:
            self._model._encoding.refuse_blurring(y, "y")
        options = {
            "epochs": epochs,
            "batch_size": batch_size,
            "shuffle": shuffle,
            "patience": patience,
            "schedule": schedule,
            "warmup_steps": warmup_steps,
            "on_epoch": None if on_epoch is None else lambda epoch: _is_true(on_epoch(epoch)),
            "checkpoint": checkpoint,
            "resume": resume,
        }
        rows = self._training_data(x, y, weights)
        held_out = None if validation is None else self._data(*validation)
        self._model.history = history = self._core.fit(rows, held_out, options)
        return history

    def step(self, x: Values, y: Values, weights: Values | None = None) -> None:
        """One update from one batch. On a GPU it returns once the work is queued."""
        check_stream(x, self._stream)
        self._core.step(self._training_data(x, y, weights))
        self._finish_with(x, y, weights)

    @overload
    def forward(self, x: Values) -> Array: ...
    @overload
    def forward(self, x: Values, *, out: Out) -> Out: ...
    def forward(self, x: Values, *, out: Values = None) -> Values:
        """The outputs in training, with dropout and batch statistics. `backward` may follow."""
        encoding = self._model._encoding
        features = encoding.features(x, self._stream)
        self._model._learn_names(x, None)
        if out is None:
            return encoding.estimates(self._core.forward(features))
        encoding.refuse_shifted_outputs()
        self._core.forward_into(features, destination(out, self._stream))
        return out

    def backward(self, output_gradient: Values, *, input_gradient: Values = None) -> None:
        """Takes a loss's gradient for the last `forward`'s outputs, and adds up the parameters'.

        It writes the gradient with respect to the features into `input_gradient`, if given.
        """
        check_stream(output_gradient, self._stream)
        if input_gradient is not None:
            self._model._encoding.refuse_schema("input gradient")
            input_gradient = destination(input_gradient, self._stream)
        gradient = rows_in_place(output_gradient, "the gradients", self._stream)
        self._core.backward(gradient, input_gradient)
        self._finish_with(output_gradient)

    def accumulate(
        self, x: Values, y: Values, weights: Values | None = None, *, share: float
    ) -> None:
        """Adds up the gradients of `share` times this batch's mean loss, as part of one step."""
        check_stream(x, self._stream)
        self._core.accumulate(self._training_data(x, y, weights), share)
        self._finish_with(x, y, weights)

    def update(self) -> None:
        """One update from the gradients that have been added up, which it uses up."""
        self._core.update()

    def discard_gradients(self) -> None:
        """Drops those gradients instead."""
        self._core.discard_gradients()

    def take_metrics(self) -> Metrics:
        """The mean over the steps since the last call. Raises if they diverged."""
        return self._core.take_metrics()

    def gradients(self) -> dict[str, Floats]:
        """Those that await `update`, or else the last step's, before clipping and weight decay."""
        return self._core.gradients()

    def evaluate(self, x: Values, y: Values, weights: Values | None = None) -> Metrics:
        """Scores the latest weights, with dropout off."""
        return self._core.evaluate(self._data(x, y, weights))

    def set_learning_rate(self, rate: float) -> None:
        """Sets the rate of later steps, and the rate from which a later fit's schedule starts."""
        self._core.set_learning_rate(rate)

    @property
    def placement(self) -> Placement | None:
        """Where the work runs. None until the first work arrives."""
        return self._core.placement()

    def _finish_with(self, *parts: Values) -> None:
        """Others than PyTorch may reuse a dropped array at once, on streams of their own."""
        for part in parts:
            if type(part) is not np.ndarray and not is_tensor(part) and is_on_gpu(part):
                self._core.gradients()  # It waits for the stream.
                return

    def _data(self, x: Values, y: Values, weights: Values | None = None) -> "_core.Data":
        return self._model._encoding.data(x, y, weights, self._stream)

    def _training_data(self, x: Values, y: Values, weights: Values | None) -> "_core.Data":
        data = self._data(x, y, weights)
        self._model._learn_names(x, y)
        return data
