"""Between the caller's values and a model's, through its schema if it has one."""

import json
from typing import Any, Literal

import numpy as np

from . import _core
from ._arrays import (
    Array,
    Floats,
    Values,
    blurred_columns,
    floats,
    is_on_gpu,
    numbers,
    rows_in_place,
)
from ._errors import ArgumentError
from ._tables import by_name, names_of, table_of, warn_of

#: The model's note that holds NumPy's letter for the kind of its labels, and a narrow float's size.
LABEL_KIND = "python.label_kind"
#: The notes that list the columns of the first frames that it learnt from, if no schema does.
_NAMES = {"x": "python.features", "y": "python.targets"}
_FLOATS: dict[str | None, Any] = {"f": np.float64, "f4": np.float32, "f2": np.float16}


def _typed(classes: list[str], kind: str | None) -> Array:
    """With no kind on record, as from the command line, plain integers are integers."""
    texts = np.array(classes)
    if kind == "b":
        return np.isin(texts, ["True", "1"])
    if kind == "S":
        return np.strings.encode(texts)
    if kind in _FLOATS:
        return texts.astype(_FLOATS[kind])
    if kind in (None, "i", "u") and all(text.removeprefix("-").isdecimal() for text in classes):
        whole = np.array([int(text) for text in classes])
        return whole if (whole.astype(str) == texts).all() else texts
    return texts


class Encoding:
    """It never changes, so threads may share it."""

    def __init__(self, model: _core.Model) -> None:
        self._schema = schema = model.schema()
        notes = model.notes()
        self._label_kind = notes.get(LABEL_KIND)
        self._takes_pixels = notes.get("bytes") == "divided by 255"  # From the command line.
        self._names = {part: json.loads(notes.get(key, "[]")) for part, key in _NAMES.items()}
        self._classes = schema.classes() if schema else []
        self._labels = _typed(self._classes, self._label_kind) if self._classes else None
        self._means = np.array(schema.target_means() if schema else [])
        # A model of a CSV file knows True and False as words.
        categories = schema.categories() if schema else {}
        self._schema_has_names = any(categories)
        self._wordy = {
            name
            for name, words in categories.items()
            if {"true", "false"} & {*map(str.lower, words)}
        }

    @property
    def has_schema(self) -> bool:
        return self._schema is not None

    @property
    def shifts_outputs(self) -> bool:
        return bool(self._means.any())

    def new_names(self, model: _core.Model, x: Values, y: Values) -> dict[str, str]:
        """The notes that training on these adds. A lone target cannot be out of order."""
        notes = {}
        unnamed = not (self._names["x"] or self._schema_has_names)
        if unnamed and (names := names_of(x)) and len(names) == model.inputs():
            notes[_NAMES["x"]] = json.dumps(names)
        if not self._names["y"] and (names := names_of(y)) and len(names) == model.outputs() > 1:
            notes[_NAMES["y"]] = json.dumps(names)
        return notes

    def features(self, x: Values, stream: int) -> object:
        x = by_name(x, self._names["x"], "x")
        if self._takes_pixels and str(getattr(x, "dtype", "")).endswith("uint8"):
            x = x / np.float32(255)
        if self._schema is None:
            return rows_in_place(x, "the features", stream)
        encoded, remarks = self._schema.encode_features(table_of(x, "x", wordy=self._wordy))
        warn_of(remarks)
        return encoded

    def data(self, x: Values, y: Values, weights: Values | None, stream: int) -> "_core.Data":
        def rows(values: Values, what: str) -> object:
            return floats(values, what) if self._schema else rows_in_place(values, what, stream)

        y = by_name(y, self._names["y"], "y")
        if self._schema is not None and (self._classes or self.shifts_outputs):
            y = self._schema.encode_targets(table_of(y, "y", labels=bool(self._classes)))
        row_weights = None if weights is None else rows(weights, "the weights")
        return self.features(x, stream), rows(y, "the targets"), row_weights

    def refuse_blurring(self, values: Values, what: Literal["x", "y"]) -> None:
        if self._schema or (is_on_gpu(values) and getattr(values, "itemsize", 4) <= 4):
            return
        if blurred := blurred_columns(numbers(by_name(values, self._names[what], what), what)):
            raise ArgumentError(
                f"column {blurred[0]} of {what} varies too little for float32; "
                "Model.standardize centres it first"
            )

    def refuse_schema(self, wanted: str) -> None:
        """For results that the library writes in terms of the encoded values."""
        if self._schema is not None:
            raise ArgumentError(f"a model with a schema, as of a frame, gives no {wanted}")

    def refuse_shifted_outputs(self) -> None:
        if self.shifts_outputs:
            raise ArgumentError("this model's outputs are float64, so they cannot go into `out`")

    def estimates(self, outputs: Floats) -> Array:
        """In float64 if the schema holds the targets' means."""
        return outputs + self._means if self.shifts_outputs else outputs

    def labels(self, indices: Floats) -> Array:
        if np.isnan(indices).any():
            row = np.argwhere(np.isnan(indices))[0, 0]
            raise ArgumentError(f"row {row} has no class, as its outputs are NaN; has it a gap?")
        whole = indices.astype(np.int64)
        if self._labels is not None:
            return self._labels[whole]
        types = _FLOATS | {"b": np.bool_}
        return whole.astype(types.get(self._label_kind, np.int64), copy=False)
