"""Training in PyTorch."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial

import torch
import torch._dynamo  # Or the first optimizer would import it, on the clock.
from torch import Tensor
from torch.nn import functional

from .data import TRAINED, Weights
from .forms import TorchForm
from .jobs import NORM_EPS, NORM_MOMENTUM, Setup
from .problem import Problem, by_activation

VERSION = torch.__version__

Activations = dict[str, Callable[[Tensor], Tensor]]
ACTIVATIONS: Activations = {"relu": torch.relu, "sigmoid": torch.sigmoid, "tanh": torch.tanh}
# In place, but for those whose gradient needs their input.
SPARING: Activations = {
    "relu": torch.relu_,
    "leaky_relu": functional.leaky_relu_,
    "sigmoid": torch.sigmoid_,
    "tanh": torch.tanh_,
    "silu": functional.silu,
    "gelu": functional.gelu,
}

LOSSES = {
    "mse": functional.mse_loss,
    "bce": functional.binary_cross_entropy_with_logits,
    "cross_entropy": functional.cross_entropy,
}


def configure(setup: Setup) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(setup.threads)
    torch.set_float32_matmul_precision("highest")  # No TF32.
    torch.manual_seed(0)


def dense(x: Tensor) -> Tensor:
    return x.to_dense() if x.is_mkldnn else x


def dropout(x: Tensor, rate: float) -> Tensor:
    if x.is_cuda:
        return functional.dropout(x, rate)
    # On the CPU this takes half the time that functional.dropout does.
    return x * torch.rand_like(x).ge_(rate).div_(1 - rate)


def normalize(x: Tensor, scale: Tensor, shift: Tensor, *running: Tensor) -> Tensor:
    if not running:
        return functional.layer_norm(x, scale.shape, scale, shift, NORM_EPS)
    mean, variance = running
    return functional.batch_norm(x, mean, variance, scale, shift, True, NORM_MOMENTUM, NORM_EPS)


class TorchTrainer:
    def __init__(self, form: TorchForm, setup: Setup, problem: Problem) -> None:
        self.form, self.setup, self.job = form, setup, problem.job
        self.bf16 = setup.peer_precision == "bf16"
        upload = partial(torch.as_tensor, device=setup.device)
        x, self.y = upload(problem.x), upload(problem.y)
        self.x = x.bfloat16() if self.bf16 else x
        self.batches = self.plan_batches(None if problem.order is None else upload(problem.order))
        self.layers = [[upload(array).clone() for array in layer] for layer in problem.weights]
        self.parameters = [p.requires_grad_() for layer in self.layers for p in layer[:TRAINED]]
        self.optimizer = self.make_optimizer()
        loss = self.stacked_loss if len(self.job.models()) > 1 else self.single_loss
        self.loss = torch.compile(loss, dynamic=False) if form.compiled else loss
        self.epoch = self.capture_epoch() if form.captured else self.eager_epoch

    def run(self) -> None:
        for _ in range(self.job.epochs):
            self.epoch()
        if self.setup.gpu:
            torch.cuda.synchronize()

    def weights(self) -> Weights:
        return [tuple(array.numpy(force=True).copy() for array in layer) for layer in self.layers]

    def plan_batches(self, order: Tensor | None) -> Callable[[], Iterable[tuple[Tensor, Tensor]]]:
        size = self.job.batch_size
        if order is None:
            views = list(zip(self.x.split(size), self.y.split(size), strict=True))
            return lambda: views
        picks = order.split(size)
        return lambda: ((self.x.index_select(0, p), self.y.index_select(0, p)) for p in picks)

    def make_optimizer(self) -> torch.optim.Optimizer:
        if self.job.optimizer == "sgd":
            return torch.optim.SGD(self.parameters, self.job.lr, fused=True)
        capturable = self.form.captured
        return torch.optim.Adam(self.parameters, self.job.lr, fused=True, capturable=capturable)

    def eager_epoch(self) -> None:
        autocast = partial(torch.autocast, self.setup.device, torch.bfloat16, cache_enabled=False)
        for x, y in self.batches():
            self.optimizer.zero_grad()
            with autocast() if self.bf16 else nullcontext():
                loss = self.loss(x, y)
            loss.backward()
            self.optimizer.step()

    def capture_epoch(self) -> Callable[[], None]:
        """Records all the steps of an epoch as one CUDA graph, and returns what replays it."""
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.rehearse()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            self.eager_epoch()
        replay: Callable[[], None] = graph.replay
        return replay

    def rehearse(self) -> None:
        """Trains, so that nothing is left to compile or create, and then undoes that in place."""
        starts = [(array, array.detach().clone()) for layer in self.layers for array in layer]
        for _ in range(3):
            self.eager_epoch()
        self.optimizer.zero_grad()
        for array, start in starts:
            array.detach().copy_(start)
        for parameter in self.parameters:
            for state in self.optimizer.state[parameter].values():
                if state is not None:
                    state.zero_()

    def single_loss(self, x: Tensor, y: Tensor) -> Tensor:
        for layer, (weight, bias, *norm) in zip(self.job.layers, self.layers, strict=True):
            skipped = x
            if self.form.onednn and not x.is_mkldnn:
                x = x.to_mkldnn()
            x = functional.linear(x, weight, bias)
            if norm:
                x = normalize(dense(x), *norm)
            (name,) = layer.activations
            if name != "identity":
                # Of these, only ReLU has a gradient for oneDNN tensors.
                x = SPARING[name](x if name == "relu" else dense(x))
            if layer.dropout:
                x = dropout(dense(x), layer.dropout)
            if layer.residual:
                x = dense(x) + dense(skipped)
        return LOSSES[self.job.loss](dense(x), y)

    def stacked_loss(self, x: Tensor, y: Tensor) -> Tensor:
        """The sum of the models' losses, which gives each model its own gradient."""
        models = len(self.layers[0][0])
        x = x.T.expand(models, -1, -1)
        for index, (weight, bias) in enumerate(self.layers):
            x = torch.baddbmm(bias.unsqueeze(2), weight, x)
            parts = x.view(by_activation(self.job, index)).unbind(1)
            pairs = zip(self.job.layers[index].activations, parts, strict=True)
            x = torch.stack([ACTIVATIONS[name](part) for name, part in pairs], 1).view_as(x)
        return models * LOSSES[self.job.loss](x, y.T.expand_as(x))
