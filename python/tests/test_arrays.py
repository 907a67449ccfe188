import tracemalloc
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import pytest
from support import Array, blobs, trainer_for

import lamina

VALUES = np.array([[1, 4], [2, 5], [3, 6]], np.float32)


def identity(width: int) -> lamina.Predictor:
    model = lamina.Model(width, f"{width}:nobias")
    model.set_tensors({"0.weight": np.eye(width)})
    return lamina.Predictor(model)


def misaligned(values: Array) -> Array:
    return np.frombuffer(b"." + values.tobytes(), np.float32, offset=1).reshape(values.shape)


class Foreign:
    """An array that offers DLPack and nothing else."""

    def __init__(self, values: Array) -> None:
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


FORMS: dict[str, Callable[[Array], Any]] = {
    **{name: methodcaller("astype", name) for name in (">f4", ">f8", "f2", "g", "u1", "O")},
    "fortran": np.asfortranarray,
    "backwards": lambda v: v[::-1, ::-1].copy()[::-1, ::-1],
    "every other column": lambda v: v.repeat(2, axis=1)[:, ::2],
    "part of wider rows": lambda v: np.hstack([v, v])[:, 2:],
    "misaligned": misaligned,
    "three axes": lambda v: v[:, :, None],
    "lists": lambda v: v.tolist(),
    "frame": lambda v: pd.DataFrame(v, columns=["a", "b"]).astype({"a": "Int64"}),
    "dlpack": Foreign,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form: str) -> None:
    assert (identity(2).outputs(FORMS[form](VALUES)) == VALUES).all()


def test_repeated_rows_one_column_and_no_rows() -> None:
    assert (identity(2).outputs(np.broadcast_to(VALUES[0], (3, 2))) == VALUES[0]).all()
    assert (identity(1).predict(VALUES[:, 1]) == VALUES[:, 1]).all()
    assert identity(2).outputs(VALUES[:0]).shape == (0, 2)


def test_a_masked_value_is_a_gap() -> None:
    assert np.isnan(identity(1).predict(np.ma.array([1, 2], mask=[False, True]))).tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (VALUES * 1j, "real numbers"),
        (VALUES.astype(float) * 1e300, "range of float32"),
        ([["a", "b"]], "real numbers"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), "must be numbers"),
        (3, "must have rows"),
    ],
)
def test_what_is_no_rows_of_numbers_is_refused(values: Any, words: str) -> None:
    with pytest.raises(lamina.ArgumentError, match=words):
        identity(2).outputs(values)


def test_a_row_with_no_class_is_never_called_class_0() -> None:
    trainer = trainer_for()
    trainer.fit(*blobs())
    with pytest.raises(ValueError, match="row 1 has no class"):
        trainer.model.predict([[0, 0, 0, 0], [0, np.nan, 0, 0]])


def test_float32_is_not_copied() -> None:
    wide = np.zeros((100_000, 9), np.float32)
    wide.flags.writeable = False
    trainer = trainer_for()
    tracemalloc.start()
    trainer.fit(wide[:, 1:5], wide[:, 7])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_columns_that_float32_would_blur_are_centred_first() -> None:
    ticks = np.arange(256) / 64
    x, y = 1.7e9 + ticks, 5e9 + 2 * ticks
    model = lamina.Model(1, "1")
    trainer = lamina.Trainer(model, lamina.MSE(), lamina.SGD(0.3))
    with pytest.raises(ValueError, match=r"column 0 of x .* Model\.standardize"):
        trainer.fit(x, y)
    model.standardize(x, y)
    trainer.fit(x, y, epochs=30)
    np.testing.assert_allclose(model.predict(x), y, rtol=0, atol=1e-4)
    assert model.evaluate(x, y).loss < 1e-8

    np.testing.assert_allclose(lamina.train(x, y).predict(x), y, rtol=0, atol=0.6)
    classifier = lamina.Model(1, "2")
    classifier.standardize(x)
    lamina.Trainer(classifier, lamina.CrossEntropy(), lamina.SGD(1)).fit(x, ticks >= 2, epochs=99)
    assert (classifier.predict(x) == (ticks >= 2)).mean() > 0.98
