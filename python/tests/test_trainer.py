import copy
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from support import blobs, plane, same_weights, trainer_for

import lamina


def test_a_model_always_predicts_with_its_latest_weights() -> None:
    x, y = blobs()
    trainer = trainer_for()
    model = trainer.model

    def check(_: object = None) -> None:
        assert (model.predict_proba(x) == lamina.Predictor(model).predict_proba(x)).all()

    trainer.fit(x, y, epochs=3, on_epoch=check)
    check()
    trainer.step(x, y)
    check()
    model.set_tensors({name: -values for name, values in model.tensors().items()})
    check()


def test_a_fit_learns_and_reports() -> None:
    x, y = blobs()
    trainer = trainer_for(device="cpu", threads=1)
    history = trainer.fit(x, y, epochs=5, batch_size=32, validation=(x[:60], y[:60]))
    assert (history.steps, history.kept_epoch, history.stopped) == (50, 5, False)
    assert [epoch.number for epoch in history.epochs] == [1, 2, 3, 4, 5]
    last = history.epochs[-1].validation
    assert last and last.loss == pytest.approx(trainer.evaluate(x[:60], y[:60]).loss, rel=1e-4)
    assert trainer.placement and trainer.placement.device == "cpu"
    assert (trainer.model.predict(x) == y).mean() > 0.98
    np.testing.assert_allclose(trainer.model.predict_proba(x).sum(axis=1), 1, rtol=1e-6)


def test_a_step_follows_the_gradient_of_the_weighted_mean() -> None:
    model = lamina.Model(1, "1:nobias")
    model.set_tensors({"0.weight": [[0]]})
    trainer = lamina.Trainer(model, lamina.MSE(), lamina.SGD(0.1))
    trainer.step([1, 2], [1, 4], weights=[3, 1])
    assert trainer.take_metrics().loss == pytest.approx((3 * 1 + 16) / 4)
    assert trainer.gradients()["0.weight"] == pytest.approx(np.array([[-5.5]]))
    assert model.tensors()["0.weight"] == pytest.approx(np.array([[0.55]]))
    trainer.set_learning_rate(0)
    trainer.step([1], [9])
    assert trainer.forward([2]) == pytest.approx(np.array([[1.1]]))


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (lamina.ConstantRate(), [1, 1, 1, 1]),
        (lamina.StepDecay(2, 0.5), [1, 1, 0.5, 0.5]),
        (lamina.Cosine(0.5), [1, 0.92678, 0.75, 0.57322]),
        (lamina.Plateau(0, 0.5, 0.9), [1, 1, 0.5, 0.25]),
    ],
)
def test_schedules_set_the_rates(schedule: lamina.Schedule, rates: list[float]) -> None:
    history = trainer_for().fit(*blobs(), epochs=4, batch_size="all", schedule=schedule)
    assert [epoch.rate / 0.02 for epoch in history.epochs] == pytest.approx(rates, rel=1e-4)


def test_frozen_layers_stay() -> None:
    trainer = trainer_for(frozen=[0])
    before = trainer.model.tensors()
    trainer.fit(*blobs())
    changed = {key for key, now in trainer.model.tensors().items() if (now != before[key]).any()}
    assert changed == {"2.weight", "2.bias"}


def test_a_callback_may_use_the_model_and_end_the_fit() -> None:
    trainer = trainer_for()
    seen = []

    def on_epoch(epoch: lamina.Epoch) -> bool:
        seen.append(trainer.model.copy())
        return epoch.number == 3

    history = trainer.fit(*blobs(), epochs=100, on_epoch=on_epoch)
    assert history.stopped and len(history.epochs) == 3
    assert same_weights(seen[2], trainer.model) and not same_weights(seen[1], trainer.model)


def test_a_callbacks_exception_goes_on_and_the_training_is_kept() -> None:
    trainer, alone = trainer_for(), trainer_for()
    with pytest.raises(ZeroDivisionError):
        trainer.fit(*blobs(), epochs=9, on_epoch=lambda epoch: 1 / (2 - epoch.number) < 0)
    alone.fit(*blobs(), epochs=2)
    assert same_weights(trainer.model, alone.model)


def test_a_checkpoint_resumes_to_the_same_bits(tmp_path: Path) -> None:
    whole, resumed = trainer_for(), trainer_for()
    whole.fit(*blobs(), epochs=5)
    trainer_for().fit(*blobs(), epochs=2, checkpoint=tmp_path / "state")
    history = resumed.fit(*blobs(), epochs=5, checkpoint=tmp_path / "state", resume=True)
    assert history.resumed_epochs == 2 and same_weights(whole.model, resumed.model)


def test_a_model_outlives_its_trainer_and_survives_files_pickles_and_copies(tmp_path: Path) -> None:
    x, y = plane()
    model = lamina.Model(4, "8,batchnorm,tanh,1")
    model.standardize(x, y)
    lamina.Trainer(model, lamina.MSE(), lamina.Adam(0.02)).fit(x, y, epochs=20, batch_size=32)
    assert model.evaluate(x, y).r2 == pytest.approx(1, abs=0.05)
    model.save(tmp_path / "m")
    twins = [lamina.Model.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), copy.copy(model)]
    expected = model.predict(x)
    model.set_tensors({"3.bias": [100]})
    for twin in twins:
        assert (twin.predict(x) == expected).all()
    assert twins[1].history == model.history
    fresh = lamina.Model(4, model.layers)
    fresh.load_tensors(tmp_path / "m")
    assert same_weights(fresh, twins[0])


def test_tensors_of_the_wrong_shape_change_nothing() -> None:
    model = lamina.Model(4, "3")
    before = model.copy()
    with pytest.raises(ValueError, match=r"0.weight must have shape \(3, 4\)"):
        model.set_tensors({"0.bias": np.ones(3), "0.weight": np.ones((4, 3))})
    assert same_weights(model, before)


def test_errors_are_also_the_built_in_ones(tmp_path: Path) -> None:
    x, y = plane()
    with pytest.raises(ValueError, match="takes 4 features, but the training data has 3") as raised:
        trainer_for().fit(x[:, :3], np.zeros(300))
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), lamina.ArgumentError)
    with pytest.raises(FileNotFoundError):
        lamina.Model.load(tmp_path / "none")
    with pytest.raises(OSError, match=r"no\\xff") as unwritten:
        lamina.Model(4, "1").save(tmp_path / "no\udcff" / "model")
    assert unwritten.type is lamina.FileError
    with pytest.raises(lamina.DeviceError):
        trainer_for(device="cuda:99")
    with pytest.raises(MemoryError):
        lamina.Model(1 << 20, "1048576")
    with pytest.raises(FloatingPointError, match="diverged"):
        lamina.Trainer(lamina.Model(4, "1"), lamina.MSE(), lamina.SGD(1e6)).fit(x, y, epochs=20)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"epochs": 2.5}, TypeError, "epochs cannot be 2.5"),
        ({"epochs": -1}, ValueError, "epoch"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"schedule": lamina.Adam()}, TypeError, "schedule cannot be Adam"),
        ({"resume": True}, ValueError, "checkpoint"),
    ],
)
def test_bad_settings_are_refused(options: Any, error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        trainer_for().fit(*blobs(), **options)


def test_a_misspelt_setting_is_refused() -> None:
    with pytest.raises(TypeError, match="no setting 'devise'"):
        trainer_for(devise="cpu")


def test_a_loss_of_ones_own_and_a_batch_in_parts_give_the_step_of_the_whole() -> None:
    x, y = plane(30)
    whole, parts, own = (
        lamina.Trainer(lamina.Model(4, "8,tanh,1"), loss, lamina.SGD(0.1))
        for loss in (lamina.MSE(), lamina.MSE(), None)
    )
    whole.step(x, y)
    parts.accumulate(x, -y, share=1)
    parts.discard_gradients()
    parts.accumulate(x[:10], y[:10], share=1 / 3)
    parts.accumulate(x[10:], y[10:], share=2 / 3)
    parts.update()
    own.backward(2 * (own.forward(x)[:, 0] - y) / 30)
    own.update()
    for name, expected in whole.model.tensors().items():
        for trainer in (parts, own):
            np.testing.assert_allclose(trainer.model.tensors()[name], expected, atol=1e-6)


def test_results_go_into_the_callers_memory_or_are_refused() -> None:
    model = lamina.Model(2, "1:nobias")
    model.set_tensors({"0.weight": [[2, 3]]})
    predictor, room = lamina.Predictor(model), np.zeros((2, 3), np.float32)
    predictor.outputs(np.eye(2), out=room[:, 1])
    assert room.tolist() == [[0, 2, 0], [0, 3, 0]]
    assert predictor.input_gradient(np.eye(2), [1, 10]).tolist() == [[2, 3], [20, 30]]
    for unfit in (np.zeros((2, 1)), np.broadcast_to(room[:, :1], (2, 1)), [[0], [0]]):
        with pytest.raises(TypeError, match="writable array of float32"):
            predictor.outputs(np.eye(2), out=unfit)
    with pytest.raises(lamina.ArgumentError):
        predictor.outputs(np.eye(2), out=room[:1, :1])


@pytest.mark.parametrize("call", ["fit", "step", "forward"])
def test_a_model_knows_the_columns_of_the_frame_that_it_learnt_from(call: str) -> None:
    x, y = blobs()
    frame = pd.DataFrame(x, columns=list("abcd"))
    trainer = trainer_for()
    getattr(trainer, call)(*((frame,) if call == "forward" else (frame, y)))
    predictor = lamina.Predictor(pickle.loads(pickle.dumps(trainer.model)))
    for other in (frame[list("dcba")].assign(more="text"), dict(frame), frame.to_records()):
        assert (predictor.outputs(other) == predictor.outputs(x)).all()
    with pytest.raises(ValueError, match="has no column 'b'"):
        predictor.outputs(frame.rename(columns={"b": "e"}))


def test_validation_rows_are_matched_with_the_training_rows_by_name() -> None:
    x, y = blobs()
    frame = pd.DataFrame(x, columns=list("abcd"))
    ours = trainer_for().fit(frame, y, validation=(frame[list("dcba")], y))
    theirs = trainer_for().fit(x, y, validation=(x, y))
    assert ours.epochs[0].validation == theirs.epochs[0].validation


@pytest.mark.parametrize(("answer", "epochs"), [(np.True_, 1), (12, 3), ((None, None), 3)])
def test_only_true_ends_a_fit(answer: object, epochs: int) -> None:
    assert len(trainer_for().fit(*blobs(), epochs=3, on_epoch=lambda _: answer).epochs) == epochs
