import pickle
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from support import blobs, plane

import lamina

pytestmark = pytest.mark.filterwarnings("ignore::lamina.DataWarning")


# The checks provoke warnings, and skip the array API unless SciPy was told of it.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [lamina.MLPClassifier(), lamina.MLPRegressor()], ids=repr)
def test_scikit_learns_own_checks_pass(estimator: Any) -> None:
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 45
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_the_defaults_do_well_on_unscaled_tables() -> None:
    # Logistic regression on standardised features gets 0.98, and ridge regression 0.49.
    assert cross_val_score(lamina.MLPClassifier(), *load_wine(return_X_y=True), cv=3).mean() > 0.93
    diabetes = load_diabetes(return_X_y=True, scaled=False)
    assert cross_val_score(lamina.MLPRegressor(), *diabetes, cv=3).mean() > 0.43


def test_a_search_over_a_frame_pickles() -> None:
    x, y = blobs()
    frame = pd.DataFrame({"noise": x[:, 3], "word": np.array(["a", "b", "c"])[y]})
    labels = np.array(["x", "y", "z"])[y]
    estimator = lamina.MLPClassifier((8, 4), "tanh", optimizer=lamina.Adam(), epochs=5)
    search = GridSearchCV(estimator, {"lr": [1e-7, 0.05]}, cv=2).fit(frame, labels)
    best = pickle.loads(pickle.dumps(search)).best_estimator_
    assert (best.lr, best.model_.layers) == (0.05, "8,tanh,4,tanh,3")
    assert (best.predict(frame) == labels).all()
    assert clone(best).get_params() == best.get_params()


def test_a_gap_gets_the_training_mean_though_training_had_none() -> None:
    x, y = plane()
    estimator = lamina.MLPRegressor(validation_fraction=0, epochs=2).fit(x + 50, y)
    filled = [[x[:, 0].mean() + 50, 50, 50, 50]]
    assert estimator.predict([[np.nan, 50, 50, 50]]) == pytest.approx(
        estimator.predict(filled), abs=1e-3
    )


@pytest.mark.parametrize("heavy", [3, 3.5])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_sample_weights_move_the_estimate(heavy: float, container: Any) -> None:
    x, y = np.tile([[0.0], [0.0], [1.0]], (200, 1)), np.tile([0.0, 10.0, 5.0], 200)
    estimator = lamina.MLPRegressor(
        layers="out", validation_fraction=0, weight_decay=0, lr=0.02, batch_size="all", epochs=500
    )
    estimator.fit(container(x), y, sample_weight=np.tile([1, heavy, 1], 200))
    assert estimator.predict(container(x[:1])) == pytest.approx(10 * heavy / (1 + heavy), abs=0.05)


def test_one_logit_gives_two_probabilities() -> None:
    x, y = blobs(classes=2)
    estimator = lamina.MLPClassifier(layers="8,relu,1").fit(x, y + 5)
    assert (estimator.predict_proba(x).argmax(axis=1) + 5 == estimator.predict(x)).all()
    assert estimator.score(x, y + 5) > 0.98
