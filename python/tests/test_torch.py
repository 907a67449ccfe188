from typing import Any

import numpy as np
import pytest
from support import blobs, run_python, same_weights, trainer_for

import lamina

pytestmark = pytest.mark.torch


@pytest.fixture
def torch() -> Any:
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request: pytest.FixtureRequest, torch: Any) -> str:
    name: str = request.param
    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU that PyTorch can use")
    return name


def test_tensors_of_any_type_and_layout_train_as_arrays_do(torch: Any, device: str) -> None:
    x, y = blobs()
    x = x.round()  # Exact in every type.
    expected = trainer_for(device=device)
    expected.step(x, y)
    tensor, labels = torch.tensor(x, device=device), torch.tensor(y, device=device)
    for form in (
        tensor, tensor.double(), tensor.bfloat16(), tensor.int(), tensor.T.contiguous().T,
        tensor.reshape(-1, 2, 2), tensor.clone().requires_grad_(), tensor.repeat(1, 2)[:, 4:],
    ):  # fmt: skip
        trainer = trainer_for(device=device)
        trainer.step(form, labels)
        assert same_weights(trainer.model, expected.model)


def test_a_fit_reads_the_tensors_own_memory(torch: Any, device: str) -> None:
    x, y = (torch.tensor(part, device=device) for part in blobs())

    def blank(epoch: lamina.Epoch) -> None:
        if epoch.number == 5:
            x.zero_()

    history = trainer_for(path="layered").fit(x, y, epochs=6, batch_size=32, on_epoch=blank)
    before, after = (epoch.train.loss for epoch in history.epochs[-2:])
    assert before < 0.1 and after > 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("Adam", {"betas": (0.5, 0.9), "eps": 1e-2, "weight_decay": 0.1}),
        ("AdamW", {}),
        ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "eps": 1e-2}),
    ],
)
def test_steps_match_pytorchs(torch: Any, name: str, options: dict[str, Any]) -> None:
    x, y = (torch.tensor(part) for part in blobs(32))
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    model = lamina.Model(4, "8,tanh,3")
    model.set_tensors(network.state_dict())
    loss = lamina.CrossEntropy([1, 2, 3], 0.1)
    ours = lamina.Trainer(model, loss, getattr(lamina, name)(0.05, **options), clip_norm=0.5)
    theirs = getattr(torch.optim, name)(network.parameters(), 0.05, **options)
    criterion = torch.nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]), label_smoothing=0.1)
    for _ in range(5):
        ours.step(x, y)
        theirs.zero_grad()
        criterion(network(x), y).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        theirs.step()
    for key, values in model.tensors().items():
        np.testing.assert_allclose(values, network.state_dict()[key], atol=1e-5)


def test_gradients_pass_to_and_from_autograd(torch: Any, device: str) -> None:
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.GELU(), torch.nn.Linear(8, 2))
    x = torch.tensor(blobs(16)[0], device=device, requires_grad=True)
    network.to(device)(x).logsumexp(1).sum().backward()

    model = lamina.Model(4, "8,gelu,2")
    model.set_tensors(network.state_dict())
    trainer = lamina.Trainer(model, None, lamina.SGD())
    outputs = trainer.forward(x, out=x.new_empty(16, 2)).requires_grad_()
    outputs.logsumexp(1).sum().backward()
    trainer.backward(outputs.grad, input_gradient=(inputs := torch.empty_like(x)))
    torch.testing.assert_close(inputs, x.grad)
    torch.testing.assert_close(
        x.new_tensor(trainer.gradients()["0.weight"]), network[0].weight.grad
    )


def test_estimators_take_tensors(torch: Any, device: str) -> None:
    x, y = (torch.tensor(part, device=device) for part in blobs())
    assert (lamina.MLPClassifier().fit(x, y).predict(x) == blobs()[1]).mean() > 0.98


@pytest.mark.cuda
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_work_is_queued_only_on_pytorchs_current_stream(torch: Any, device: str) -> None:
    x, y = (torch.tensor(part, device=device) for part in blobs())
    expected, stream = trainer_for(), torch.cuda.Stream()
    expected.step(x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        with pytest.raises(ValueError, match="current stream"):
            trainer_for().step(x, y)
        trainer = trainer_for(device="cuda", stream=stream.cuda_stream)
        trainer.step(x * 1, y)
    assert same_weights(trainer.model, expected.model)


def test_pytorch_may_come_first_or_last() -> None:
    # Both sides use OpenMP and oneDNN for products this large, and both load CUDA's libraries.
    theirs = """
import torch
torch.set_num_threads(2)
product = torch.ones(512, 512) @ torch.ones(512, 512)
assert (product == 512).all() and (product.to_mkldnn().relu().to_dense() == 512).all()
"""
    ours = """
import contextlib, hashlib, lamina, support
with contextlib.suppress(lamina.DeviceError):
    support.trainer_for(device="cuda")
trainer = support.trainer_for("512,relu,512,relu,3", device="cpu", threads=2)
trainer.fit(*support.blobs(1024))
print(hashlib.sha256(trainer.model.tensors()["2.weight"]).hexdigest())
"""
    check = "assert torch.get_num_threads() == 2"
    hashes = (run_python(theirs + ours + check) + run_python(ours + theirs + ours + check)).split()
    assert len(hashes) == 3 and len(set(hashes)) == 1


def test_a_sign_that_pytorch_has_yet_to_apply_is_kept(torch: Any, device: str) -> None:
    column = torch.tensor([[1 + 2j], [3 - 4j]], device=device).conj().imag
    predictor = lamina.Predictor(lamina.Model(1, "2"), device=device)
    assert column.is_neg() and (predictor.outputs(column) == predictor.outputs([-2, 4])).all()
