"""A network with its weights, and what runs one."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeAlias, Unpack, overload

import numpy as np

from . import _core
from ._arrays import (
    Array,
    Floats,
    Out,
    Values,
    blurred_columns,
    destination,
    floats,
    host_array,
    numbers,
    rows_in_place,
)
from ._encoding import Encoding
from ._errors import ArgumentError
from ._results import History, Metrics, Placement
from ._settings import Hardware, Loss, refuse_unknown
from ._tables import is_frame, table_of

FilePath: TypeAlias = str | os.PathLike[str]


def suits_float32(array: Array) -> bool:
    """Whether these numbers need no schema, to fill their gaps or to centre them."""
    is_finite = array.size == 0 or np.isfinite([array.min(), array.max()]).all()
    return bool(is_finite) and not blurred_columns(array)


class Model:
    """A network and its weights. It always shows its trainers' latest weights."""

    #: Of the latest fit. A pickle keeps it, and a file does not.
    history: History | None

    def __init__(
        self, inputs: int, layers: str, *, seed: int = 0, initializer: str = "pytorch"
    ) -> None:
        """`layers` is a list such as "256,relu,dropout:0.2,10".

        The other initializers are "kaiming", "xavier" and "normal:DEVIATION".
        """
        settings = {"inputs": inputs, "layers": layers, "seed": seed, "initializer": initializer}
        self._adopt(_core.Model.make(settings))

    def _adopt(self, core: _core.Model, history: History | None = None) -> Self:
        self._core = core
        self._encoding = Encoding(core)
        self._kept: tuple[object, Predictor] | None = None
        self.history = history
        return self

    def _predictor(self, **hardware: Unpack[Hardware]) -> "Predictor":
        """Making one costs more than a small batch does, so it is kept until the model changes."""
        key, kept = (self._core.revision(), self._encoding, hardware), self._kept
        if kept is None or kept[0] != key:
            kept = self._kept = key, Predictor(self, **hardware)
        return kept[1]

    def _learn_names(self, x: Values, y: Values) -> None:
        if (is_frame(x) or is_frame(y)) and (notes := self._encoding.new_names(self._core, x, y)):
            for key, text in notes.items():
                self._core.set_note(key, text)
            self._encoding = Encoding(self._core)

    @classmethod
    def _of(cls, core: _core.Model, history: History | None = None) -> Self:
        return cls.__new__(cls)._adopt(core, history)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Reads a file that `save`, the command line or the C++ library wrote."""
        Path(path).stat()  # For the FileNotFoundError that callers look for.
        return cls._of(_core.Model.load(path))

    @property
    def inputs(self) -> int:
        return self._core.inputs()

    @property
    def outputs(self) -> int:
        return self._core.outputs()

    @property
    def layers(self) -> str:
        return self._core.layers()

    @property
    def parameter_count(self) -> int:
        return self._core.parameter_count()

    @property
    def classes(self) -> Array | None:
        """The label of each class, in the order of the probabilities. None for a regression."""
        loss = self._core.loss()
        if loss not in ("bce", "cross_entropy"):
            return None
        return self._encoding.labels(np.arange(2 if loss == "bce" else self.outputs, dtype="f"))

    def tensors(self) -> dict[str, Floats]:
        """Copies of the parameters and running statistics, named as in an nn.Sequential."""
        return self._core.tensors()

    def set_tensors(self, tensors: Mapping[str, Values]) -> None:
        """Replaces these tensors, as from a state_dict. On an error, it replaces none."""
        arrays = {name: host_array(values) for name, values in tensors.items()}
        self._core.set_tensors(
            {
                name: floats(array.ravel(), f"the values of {name}").reshape(array.shape)
                for name, array in arrays.items()
            }
        )

    def standardize(self, x: Values, y: Values | None = None) -> None:
        """Makes the model scale its features as these training rows need, and fill their gaps.

        For a regression, `y` does the same for the targets. Callers keep to their own units.
        """
        if self._encoding.has_schema:
            raise ArgumentError("this model has a schema, which has standardised it already")
        parts = [numbers(part, "the data") for part in (x, y) if part is not None]
        if is_frame(x) or not all(map(suits_float32, parts)):
            self._core.standardize_tables(table_of(x, "x"), None if y is None else table_of(y, "y"))
        else:
            targets = None if y is None else floats(y, "the targets")
            self._core.standardize_arrays(floats(x, "the features"), targets)
        self._encoding = Encoding(self._core)

    def predict(self, x: Values) -> Array:
        """As `Predictor(model).predict(x)`."""
        return self._predictor().predict(x)

    def predict_proba(self, x: Values) -> Floats:
        """As `Predictor(model).predict_proba(x)`."""
        return self._predictor().predict_proba(x)

    def evaluate(self, x: Values, y: Values, weights: Values | None = None) -> Metrics:
        """As `Predictor(model).evaluate(x, y, weights)`."""
        return self._predictor().evaluate(x, y, weights)

    def save(self, path: FilePath) -> None:
        """Writes a safetensors file. The path holds the whole old file or the whole new one."""
        self._core.save(path)

    def load_tensors(self, path: FilePath) -> None:
        """Takes every tensor from a safetensors file, such as a saved state_dict."""
        self._core.load_tensors(path)

    def export_onnx(self, path: FilePath) -> None:
        """Writes an ONNX file that predicts as this model does."""
        self._core.export_onnx(path)

    def copy(self) -> Self:
        """A model with the same weights, and no tie to this one's trainers."""
        return self._of(self._core.copy(), self.history)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    # A pickle holds the model's file, which later releases can read.
    def __getstate__(self) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.safetensors"))
            return {"file": path.read_bytes(), "history": self.history}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "model.safetensors")).write_bytes(state["file"])
            self._adopt(_core.Model.load(path), state["history"])

    def __repr__(self) -> str:
        return f"lamina.Model({self.inputs}, {self.layers!r})"


class Predictor:
    """Runs a copy of a model, with dropout off. Any number of threads may share it."""

    def __init__(
        self, model: Model, *, loss: Loss | None = None, **hardware: Unpack[Hardware]
    ) -> None:
        """`loss` says what the outputs mean, for a model that lamina has not trained."""
        refuse_unknown(hardware, Hardware)
        self._core = _core.Predictor(model._core, {"loss": loss, **hardware})
        self._encoding = model._encoding
        self._stream = hardware.get("stream") or 0
        self._classifies = (loss._kind if loss else model._core.loss()) in ("bce", "cross_entropy")

    def predict(self, x: Values) -> Array:
        """Labels or estimates: one for each row, or a row of them for several targets."""
        if self._classifies:
            answers = self._encoding.labels(self._core.classes(self._features(x)))
        else:
            answers = self.outputs(x)
        return answers[:, 0] if answers.shape[1] == 1 else answers

    @overload
    def predict_proba(self, x: Values) -> Floats: ...
    @overload
    def predict_proba(self, x: Values, *, out: Out) -> Out: ...
    def predict_proba(self, x: Values, *, out: Values = None) -> Values:
        """The softmax of the outputs or, for binary cross-entropy, the sigmoid of each."""
        if out is None:
            return self._core.probabilities(self._features(x))
        self._core.probabilities_into(self._features(x), destination(out, self._stream))
        return out

    @overload
    def outputs(self, x: Values) -> Array: ...
    @overload
    def outputs(self, x: Values, *, out: Out) -> Out: ...
    def outputs(self, x: Values, *, out: Values = None) -> Values:
        """The last layer's values: logits, or estimates in the targets' own units."""
        if out is None:
            return self._encoding.estimates(self._core.outputs(self._features(x)))
        self._encoding.refuse_shifted_outputs()
        self._core.outputs_into(self._features(x), destination(out, self._stream))
        return out

    def input_gradient(self, x: Values, output_gradient: Values) -> Floats:
        """Turns a gradient with respect to `outputs(x)` into one with respect to `x`."""
        self._encoding.refuse_schema("input gradient")
        gradient = rows_in_place(output_gradient, "the gradients", self._stream)
        return self._core.input_gradient(self._features(x), gradient)

    def evaluate(self, x: Values, y: Values, weights: Values | None = None) -> Metrics:
        """Scores the model on these rows."""
        return self._core.evaluate(self._encoding.data(x, y, weights, self._stream))

    @property
    def placement(self) -> Placement | None:
        """Where the latest work ran."""
        return self._core.placement()

    def _features(self, x: Values) -> object:
        return self._encoding.features(x, self._stream)
