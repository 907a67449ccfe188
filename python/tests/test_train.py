import json
import pickle
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from support import blobs, plane, same_weights

import lamina

PROGRAM = Path(lamina.__file__).parents[2] / "lamina"


def pets(rows: int = 240) -> tuple[Any, Any]:
    """The kind shows in the coat and the day, and the weight is noise."""
    random = np.random.default_rng(2)
    kind = random.choice(["cat", "dog", "NA"], rows)
    frame = pd.DataFrame(
        {
            "weight": random.normal(10, 3, rows).round(2),
            "coat": np.where(kind == "cat", "soft", "rough"),
            "born": pd.to_datetime(np.where(kind == "NA", "2020-03-01", "2024-01-31")),
            "tame": random.random(rows) < 0.5,
        }
    )
    return frame, pd.Series(kind, name="kind")


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], [-1, 7, 2**60 + 1], [0.0, 1.0, 2.0], [1.0, 2.0, 10.0], [False, True],
     ["a", "A", "nan"], ["007", "7", "1"], [b"a", b"b"]],
    ids=str,
)  # fmt: skip
def test_labels_come_back_as_they_were_given(labels: list[Any]) -> None:
    x, indices = blobs(classes=len(labels))
    y = np.array(labels)[indices]
    model = pickle.loads(pickle.dumps(lamina.train(x, y, epochs=5)))
    predicted = model.predict(x)
    assert predicted.dtype.kind == y.dtype.kind and (predicted == y).mean() > 0.97
    assert (model.classes[model.predict_proba(x).argmax(axis=1)] == predicted).all()
    assert model.evaluate(x, y).accuracy == pytest.approx((predicted == y).mean())


def test_messages_name_no_option_of_the_command_line() -> None:
    frame = {"when": ["01/02/2024", "03/04/2024"] * 10}
    with pytest.raises(lamina.ArgumentError, match=r"the day or the month first$"):
        lamina.train(frame, [0, 1] * 10)


def test_the_task_follows_the_targets_unless_it_is_named() -> None:
    x, y = blobs()
    assert lamina.train(x, plane()[1], epochs=1).classes is None
    assert lamina.train(x, y, epochs=1, task="regression").outputs == 1
    assert lamina.train(x, y, epochs=1, loss=lamina.Huber()).outputs == 1
    assert (lamina.train(x, np.eye(3)[y], epochs=5).predict(x) == y).mean() > 0.97
    several = np.stack([y == 0, y < 2], axis=1)
    assert (lamina.train(x, several, epochs=5).predict(x) == several).mean() > 0.97
    words = np.where(y == 0, "yes", "no")
    one_logit = lamina.train(x, words, epochs=5, loss=lamina.BCEWithLogits())
    assert one_logit.outputs == 1 and (one_logit.predict(x) == words).mean() > 0.97
    with pytest.raises(ValueError, match="all be for classes"):
        lamina.train(x, y, task="regression", loss=lamina.CrossEntropy())


def test_settings_change_the_recipe() -> None:
    model = lamina.train(
        *plane(), layers="8,tanh,out", lr=0.5, schedule=lamina.ConstantRate(), warmup_steps=0,
        epochs=3, batch_size=100, stopping_share=0,
    )  # fmt: skip
    assert model.layers == "8,tanh,1" and model.history and model.history.steps == 9
    assert [(epoch.rate, epoch.validation) for epoch in model.history.epochs] == [(0.5, None)] * 3


def test_one_seed_gives_one_model() -> None:
    first, again, other = (lamina.train(*blobs(), epochs=2, seed=seed) for seed in (5, 5, 6))
    assert same_weights(first, again) and not same_weights(first, other)


def test_rows_of_weight_0_teach_nothing() -> None:
    x, y = plane()
    weights = np.arange(300) % 2
    model = lamina.train(x, np.where(weights, y, -y), weights)
    assert model.evaluate(x, y).r2 == pytest.approx(1, abs=0.05)


def test_a_frame_is_matched_by_name() -> None:
    x, y = pets()
    model = lamina.train(x, y, epochs=20)
    assert (model.predict(x) == y).all()
    shuffled = x.assign(more=1)[["more", "tame", "born", "coat", "weight"]]
    for other in (shuffled, x.astype({"coat": "category", "tame": float}), dict(x), x.to_numpy()):
        assert (model.predict_proba(other) == model.predict_proba(x)).all()
    with pytest.raises(ValueError, match="has no column 'coat'"):
        model.predict(x.drop(columns="coat"))


def test_what_is_made_up_for_is_said() -> None:
    x, y = pets()
    x = x.assign(id=range(240), weight=x.weight.astype("Float64").mask(x.index < 3))
    with pytest.warns(lamina.DataWarning) as said:
        model = lamina.train(x, y.mask(y.index == 9), epochs=1)
    assert [str(warning.message).split(",")[0] for warning in said] == [
        "left out 'id': it numbers the rows",
        "left out 1 row with no target",
        "filled 3 gaps in 'weight'",
    ]
    assert said[0].filename == __file__
    with pytest.warns(lamina.DataWarning, match="1 value unseen in training, such as 'curly'"):
        model.predict(x.tail(1).assign(coat="curly"))


def test_a_categorical_column_of_numbers_is_categories() -> None:
    x = pd.DataFrame({"zone": pd.Categorical(np.arange(100) % 5)})
    assert lamina.train(x, plane(100)[1], epochs=1).inputs == 5


@pytest.mark.skipif(not PROGRAM.is_file(), reason="needs the command line, from a build tree")
def test_models_pass_to_and_from_the_command_line(tmp_path: Path) -> None:
    x, y = pets()
    y = y.replace("NA", "fox")
    x.assign(kind=y).to_csv(tmp_path / "pets.csv", index=False)

    def run(*words: str) -> Any:
        command = [str(PROGRAM), *words, "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)

    run("train", "pets.csv", "--target", "kind", "--epochs", "3", "--out", "theirs")
    lamina.train(x.astype({"tame": str}), y, epochs=3).save(tmp_path / "ours")
    for name in ("theirs", "ours"):
        loss = lamina.Model.load(tmp_path / name).evaluate(x, y).loss
        assert loss == pytest.approx(run("eval", name, "pets.csv")["loss"], rel=1e-5)


def test_a_sweep_ranks_every_combination_and_trains_the_best() -> None:
    x, y = blobs()
    grid: dict[str, Any] = {
        "layers": ["{4|8},relu,out", "out"],
        "optimizer": [lamina.SGD(1e-6), lamina.Adam(0.05, betas=(0.8, 0.9))],
    }
    heard = []
    result = lamina.sweep(x, y, grid, folds=3, epochs=5, on_progress=lambda *now: heard.append(now))
    scores = [entry.score for entry in result.ranking]
    assert len(scores) == 6 and scores == sorted(scores) and heard[-1] == (18, 18)
    best = result.ranking[0]
    assert best.options["optimizer"] is grid["optimizer"][1] and len(best.scores) == 3
    assert result.model and same_weights(result.model, lamina.train(x, y, epochs=5, **best.options))


def test_a_variant_that_diverges_comes_last() -> None:
    rates = np.array([1e9, 0.01])
    result = lamina.sweep(*plane(), {"lr": rates}, optimizer=lamina.SGD(), epochs=3, refit=False)
    assert [entry.options["lr"] for entry in result.ranking] == [0.01, 1e9]
    assert isinstance(result.ranking[1].failure, lamina.DivergedError) and result.model is None


@pytest.mark.parametrize(
    ("grid", "error", "words"),
    [
        ({"rate": [1]}, TypeError, "no setting 'rate'"),
        ({"lr": []}, ValueError, "no values for lr"),
        ({"lr": [0.1, "fast"]}, TypeError, "lr cannot be 'fast'"),
        ({"layers": "{8|rulu},out"}, ValueError, "with layers rulu,out"),
        ({"layers": "{8|9}," * 30 + "out"}, ValueError, "the limit is 1000000"),
    ],
)
def test_a_bad_grid_is_refused(grid: Any, error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        lamina.sweep(*blobs(), grid)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_several_targets_are_matched_by_name(form: Any) -> None:
    x, y = plane()
    targets = pd.DataFrame({"up": 50 + y, "down": -y})
    model = lamina.train(form(x), targets, epochs=2)
    assert model.evaluate(x, targets[["down", "up"]]) == model.evaluate(x, targets.to_numpy())


@pytest.mark.skipif(not PROGRAM.is_file(), reason="needs the command line, from a build tree")
def test_a_model_of_idx_pixels_takes_their_bytes(tmp_path: Path) -> None:
    x, y = blobs()
    pixels = (x * 15 + 80).astype(np.uint8)
    header = np.array([0x802, *pixels.shape], ">i4")
    (tmp_path / "x.idx").write_bytes(header.tobytes() + pixels.tobytes())
    np.save(tmp_path / "y.npy", y)
    words = ["train", "x.idx", "--labels", "y.npy", "--epochs", "2", "--out", "model"]
    subprocess.run([str(PROGRAM), *words], cwd=tmp_path, capture_output=True, check=True)
    predictor = lamina.Predictor(lamina.Model.load(tmp_path / "model"))
    assert predictor.outputs(pixels) == pytest.approx(predictor.outputs(pixels / 255), abs=1e-5)


def test_chances_can_be_the_targets() -> None:
    x, y = plane()
    chances = 1 / (1 + np.exp(-y))
    model = lamina.train(x, chances, loss=lamina.BCEWithLogits())
    assert np.abs(model.predict_proba(x)[:, 0] - chances).mean() < 0.03


def test_labels_in_float32_equal_those_that_were_given() -> None:
    x, indices = blobs()
    y = np.array([0.1, 0.2, 0.7], np.float32)[indices]
    assert (lamina.train(x, y, task="classification", epochs=5).predict(x) == y).mean() > 0.97
