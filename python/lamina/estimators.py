"""scikit-learn estimators on lamina's default recipe. Only this module needs scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "lamina's estimators need scikit-learn: pip install scikit-learn", name=error.name
    ) from error
from sklearn.utils import (
    _safe_indexing,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Array, Values, host_array, is_tensor
from ._fitting import train
from ._model import Predictor
from ._settings import BatchSize, BCEWithLogits, Loss, Optimizer, Task
from ._tables import is_frame

__all__ = ["MLPClassifier", "MLPRegressor"]


def _checked_weights(X: Values, sample_weight: Values) -> Array:
    weights: Array = check_array(
        host_array(sample_weight),
        ensure_2d=False,
        ensure_non_negative=True,
        dtype=np.float64,
        input_name="sample_weight",
    )
    check_consistent_length(X, weights)
    if weights.ndim != 1 or not weights.any():
        raise ValueError("sample_weight must hold one weight for each row, and not all be zero")
    return weights


def _weighted_rows(
    X: Values, y: Array, sample_weight: Values | None
) -> tuple[Values, Array, Array | None]:
    """scikit-learn wants a weight of 2 to give just the model that a repeated row gives.

    So rows of numbers go into an order of their own, and small whole weights become repeats.
    """
    weights = None if sample_weight is None else _checked_weights(X, sample_weight)
    if 0 in X.shape:
        return X, y, weights
    try:
        with np.errstate(over="ignore"):
            keys = np.ascontiguousarray(X, np.float32)
    except (TypeError, ValueError):  # A frame with texts or dates.
        return X, y, weights
    rows = keys.view(f"V{keys[0].nbytes}")[:, 0].argsort(kind="stable")
    if weights is not None:
        weights = weights[rows]
        if weights.mean() <= 4 and (weights % 1 == 0).all():
            rows, weights = rows.repeat(weights.astype(int)), None
    return _safe_indexing(X, rows), y[rows], weights


class _MLP(BaseEstimator):
    """The subclasses list the parameters, since scikit-learn reads them from `__init__`."""

    def _keep(self, parameters: Mapping[str, object]) -> None:
        for name in self._get_param_names():
            setattr(self, name, parameters[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _features(self, X: Values, *, reset: bool) -> Values:
        """A frame goes on as it is, for lamina to read its texts, categories and dates."""
        if is_frame(X) and hasattr(X, "shape"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(
            self,
            host_array(X) if is_tensor(X) else X,
            reset=reset,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if reset else 1,
        )

    def _targets(self, X: Values, y: Values, dtype: str | None) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = host_array(y) if is_tensor(y) else y
        targets: Array = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
        check_consistent_length(X, targets)
        return targets

    def _layers(self) -> str | None:
        sizes: int | Sequence[int] | None = self.hidden_layer_sizes
        if sizes is None and self.activation is None:
            layers: str | None = self.layers
            return layers
        if sizes is None or self.layers is not None:
            raise ValueError("give either layers, or hidden_layer_sizes with any activation")
        activation = "sigmoid" if self.activation == "logistic" else self.activation or "relu"
        after = [] if activation == "identity" else [activation]
        return ",".join([*(w for n in np.atleast_1d(sizes) for w in (str(n), *after)), "out"])

    def _train(
        self, X: Values, y: Array, task: Task, loss: Loss | None, weights: Array | None
    ) -> Self:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        self.model_ = train(
            X,
            y,
            weights,
            task=task,
            stopping_share=self.validation_fraction,
            seed=int(seed),
            layers=self._layers(),
            loss=loss,
            optimizer=self.optimizer,
            lr=self.lr,
            weight_decay=self.weight_decay,
            epochs=self.epochs,
            batch_size=self.batch_size,
            patience=self.patience,
            device=self.device,
            threads=self.threads,
        )
        epochs = self.model_.history.epochs if self.model_.history else []
        self.n_iter_ = len(epochs)
        self.loss_curve_ = [epoch.train.loss for epoch in epochs]
        return self

    def _ready(self, X: Values) -> tuple[Predictor, Values]:
        check_is_fitted(self, "model_")
        X = self._features(X, reset=False)
        # A model that saw no gaps has no schema to fill them with its training means.
        if means := self.model_._core.feature_means():
            X = check_array(X, ensure_all_finite="allow-nan")
            X = np.where(gaps, means, X) if (gaps := np.isnan(X)).any() else X
        return self.model_._predictor(device=self.device, threads=self.threads), X


class MLPClassifier(ClassifierMixin, _MLP):
    """A perceptron for classes, or for several labels a row. None leaves a setting to the recipe.

    It scales its features itself, and takes gaps and a frame's texts, categories and dates.
    `hidden_layer_sizes` and `activation` are a shorthand for `layers`. `validation_fraction` is the
    share of rows to stop by. The other parameters are those of `lamina.train`.
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        activation: str | None = None,
        *,
        layers: str | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        optimizer: Optimizer | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        batch_size: BatchSize | None = None,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Values, y: Values, sample_weight: Values | None = None) -> Self:
        """Trains a new model."""
        X = self._features(X, reset=True)
        labels = self._targets(X, y, dtype=None)
        check_classification_targets(labels)
        X, labels, weights = _weighted_rows(X, labels, sample_weight)
        self._is_multilabel = type_of_target(labels) == "multilabel-indicator"
        if self._is_multilabel:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one label a row")
            self.classes_ = np.arange(labels.shape[1])
            self._label_type = labels.dtype
            return self._train(X, labels, "classification", BCEWithLogits(), weights)
        labels = column_or_1d(labels, warn=True)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        if self.class_weight is not None:
            of_classes = compute_class_weight(
                self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
            )
            weights = of_classes[indices] * (1 if weights is None else weights)
        return self._train(X, indices, "classification", None, weights)

    def predict(self, X: Values) -> Array:
        """The likeliest class of each row or, for several labels, a 0 or 1 for each."""
        predictor, X = self._ready(X)
        answers = predictor.predict(X)
        return answers.astype(self._label_type) if self._is_multilabel else self.classes_[answers]

    def predict_proba(self, X: Values) -> Array:
        """A column for each of `classes_`."""
        predictor, X = self._ready(X)
        chances = predictor.predict_proba(X)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances


class MLPRegressor(RegressorMixin, _MLP):
    """A perceptron for one target or several. None leaves a setting to the recipe.

    It scales its targets too, and is otherwise as `MLPClassifier`.
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        activation: str | None = None,
        *,
        layers: str | None = None,
        loss: Loss | None = None,
        optimizer: Optimizer | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        batch_size: BatchSize | None = None,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Values, y: Values, sample_weight: Values | None = None) -> Self:
        """Trains a new model."""
        X = self._features(X, reset=True)
        X, y, weights = _weighted_rows(X, self._targets(X, y, dtype="numeric"), sample_weight)
        return self._train(X, y, "regression", self.loss, weights)

    def predict(self, X: Values) -> Array:
        """Estimates in the targets' own units, as float64."""
        predictor, X = self._ready(X)
        return predictor.predict(X).astype(np.float64, copy=False)
