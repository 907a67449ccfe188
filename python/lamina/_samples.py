"""Rows as the caller has them, for fits that learn their own preprocessing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import _core
from ._arrays import Array, Values, as_rows, floats, host_array, is_gap, numbers
from ._encoding import LABEL_KIND
from ._errors import ArgumentError
from ._model import Model, suits_float32
from ._settings import BCEWithLogits, CrossEntropy, Loss, Task
from ._tables import columns_of, is_categorical, is_frame, table_of, warn_of


@dataclass(frozen=True)
class Samples:
    core: _core.Samples
    #: For targets of several columns that are classes, which the recipe would take for amounts.
    usual_loss: Loss | None
    label_kind: str | None
    targets: Values

    def model_of(self, trained: "_core.Trained") -> Model:
        core, history = trained
        if self.label_kind:
            core.set_note(LABEL_KIND, self.label_kind)
        model = Model._of(core, history)
        model._learn_names(None, self.targets)
        return model


def _is_binary(targets: Array) -> bool:
    return targets.dtype.kind in "biuf" and bool(np.isin(targets, (0, 1)).all())


def _classifies(y: Values, targets: Array, task: Task | None, losses: Sequence[Loss]) -> bool:
    """By the task or the losses if there are any, and otherwise as the command line guesses."""
    if task not in (None, "classification", "regression"):
        raise ArgumentError(f"the task must be 'classification' or 'regression', not {task!r}")
    told = {isinstance(loss, BCEWithLogits | CrossEntropy) for loss in losses}
    told |= {task == "classification"} if task else set()
    if len(told) > 1:
        raise ArgumentError("the task and the losses must all be for classes, or all for amounts")
    if told:
        return told.pop()
    if targets.shape[1] > 1:
        return _is_binary(targets)
    if targets.dtype.kind in "bSU" or is_categorical(y):
        return True
    if targets.dtype.kind == "O" and any(isinstance(target, str) for target in targets.flat):
        return True
    return table_of(targets, "y").holds_classes()


def _class_count(labels: Array) -> int:
    """How many classes there are if the labels number them from 0, or else 0."""
    distinct = np.unique(labels) if labels.dtype.kind in "biuf" else np.empty(0)
    return len(distinct) if len(distinct) > 1 and (distinct == range(len(distinct))).all() else 0


def _label_kind(labels: Array) -> str:
    """Objects go by the first of them that is no gap."""
    dtype = np.asarray(next((label for label in labels.flat if not is_gap(label)), "")).dtype
    return f"f{dtype.itemsize}" if dtype in (np.float16, np.float32) else dtype.kind


def _keys(columns: Sequence[tuple[str, Values]]) -> list[str]:
    return [name or str(position) for position, (name, _) in enumerate(columns)]


def samples_of(
    x: Values,
    y: Values,
    weights: Values | None,
    *,
    task: Task | None,
    losses: Sequence[Loss],
    scale: bool,
) -> Samples:
    """Arrays that float32 does justice to stay arrays. All else becomes tables, with a schema."""
    targets = as_rows(host_array(y), "the targets")
    row_weights = None if weights is None else floats(weights, "the weights")
    classifies = _classifies(y, targets, task, losses)
    are_chances = targets.dtype.kind == "f" and any(type(loss) is BCEWithLogits for loss in losses)
    has_labels = (
        classifies and targets.shape[1] == 1 and not (are_chances and _class_count(targets) == 0)
    )
    usual_loss: Loss | None = None
    if classifies and not has_labels:
        is_one_hot = _is_binary(targets) and (targets.sum(axis=1) == 1).all()
        usual_loss = CrossEntropy() if is_one_hot else BCEWithLogits()
    kind = _label_kind(targets) if has_labels else None

    x = x if is_frame(x) else as_rows(host_array(x), "the features")
    classes = _class_count(targets) if has_labels else 0
    if (
        not is_frame(x)
        and x.dtype.kind in "biuf"
        and suits_float32(x)
        and (classes > 0 if has_labels else suits_float32(numbers(targets, "the targets")))
    ):
        data = floats(x, "the features"), floats(targets, "the targets"), row_weights
        return Samples(_core.Samples.of_arrays(data, classes, scale), usual_loss, kind, y)

    columns = columns_of(x, "x")
    options = {
        "targets": _keys(columns_of(y, "y")),
        "categorical": [
            key
            for key, (_, part) in zip(_keys(columns), columns, strict=True)
            if is_categorical(part)
        ],
        "has_classes": has_labels,
        "scale": scale,
    }
    tables = table_of(x, "x"), table_of(y, "y", labels=has_labels)
    core, remarks = _core.Samples.of_tables(*tables, row_weights, options)
    warn_of(remarks)
    return Samples(core, usual_loss, kind, y)
