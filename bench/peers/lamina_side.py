"""Times lamina through its command line or, for several models at once, through fit_all."""

import json
import struct
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from .data import Array, DataFiles, initial_weights
from .jobs import Job, Layer, Setup
from .measurement import MOST_RUNS, Measurement, run_for_json, warm_runs

FEW_EPOCHS = 20


def write_safetensors(path: Path, tensors: dict[str, Array]) -> None:
    entries, body = {}, b""
    for name, tensor in tensors.items():
        start = len(body)
        body += tensor.astype("<f4").tobytes()
        entries[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, len(body)]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    path.write_bytes(struct.pack("<Q", len(header)) + header + body)


def layer_words(layer: Layer) -> list[str]:
    activation = [name for name in layer.activations[:1] if name != "identity"]
    dropout = [f"dropout:{layer.dropout}"] if layer.dropout else []
    words = [str(layer.width), *[layer.norm] * bool(layer.norm), *activation, *dropout]
    return words + [f"residual:{len(words)}"] * layer.residual


def named_weights(job: Job) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    position = 0
    for layer, (weight, bias, *norm) in zip(job.layers, initial_weights(job), strict=True):
        tensors |= {f"{position}.weight": weight, f"{position}.bias": bias}
        roles = ("weight", "bias", "running_mean", "running_var")
        tensors |= {f"{position + 1}.{role}": a for role, a in zip(roles, norm, strict=False)}
        position += len(layer_words(layer))
    return tensors


def layer_text(model: Job) -> str:
    return ",".join(word for layer in model.layers for word in layer_words(layer))


def model_options(model: Job) -> list[object]:
    return ["--layers", layer_text(model), "--loss", model.loss, "--optimizer", model.optimizer]


@dataclass(frozen=True)
class Lamina:
    program: Path
    setup: Setup
    job: Job
    files: DataFiles
    deadline: float
    path: str = "auto"

    def measure(self) -> Measurement:
        write_safetensors(self.weights_file, named_weights(self.job))
        peak_flops = self.peak_flops() if self.job.target else None
        measurement = self.measure_many() if len(self.job.models()) > 1 else self.measure_one()
        wants_gemms = self.job.target is not None and self.job.target.of == "GEMMs"
        gemm_seconds = self.gemm_seconds() if wants_gemms else None
        return replace(measurement, peak_flops=peak_flops, gemm_seconds=gemm_seconds)

    def measure_one(self) -> Measurement:
        """Trains for several times the job's length, and takes the best part but the first."""
        first = self.train(runs=1)
        cold = first["train_seconds"]
        seconds = [0.0] * (1 + warm_runs(cold))
        for index, epoch in enumerate(self.train(len(seconds))["history"]):
            seconds[index // self.job.epochs] += epoch["seconds"]
        remark = f"{first['path']} on {first['device']}"
        # The resident path times whole stretches, whose ends may fall within a run of few epochs.
        is_blurred = first["path"] == "resident" and self.job.epochs < FEW_EPOCHS
        warm = fmean(seconds) if is_blurred else min(seconds[1:])
        return Measurement(warm, cold, [first["train"]["loss"]], remark)

    def measure_many(self) -> Measurement:
        """Times whole calls, with their checks, uploads and histories."""
        job = self.job
        answer = self.ask(
            targets=str(self.files.targets), loss=job.loss, optimizer=job.optimizer, lr=job.lr,
            epochs=job.epochs, batch_size=job.batch_size, shuffle=job.shuffle,
        )  # fmt: skip
        cold, *warm = answer["seconds"]
        return Measurement(min(warm), cold, answer["losses"], answer["remark"])

    def ask(self, **request: object) -> Any:
        """What bench/calls.cpp answers."""
        weights = str(self.weights_file)
        models = [{"layers": layer_text(model), "weights": weights} for model in self.job.models()]
        request |= asdict(self.setup)
        request |= {"features": str(self.files.features), "models": models, "runs": MOST_RUNS}
        program = self.program.with_name("lamina_calls")
        return run_for_json([str(program)], self.deadline, json.dumps(request).encode())

    def peak_flops(self) -> float:
        report = self.call("bench", "--layers", 64, "--inputs", 64, "--batch-size", 64)
        return float(report["ceilings"]["flops_per_second"])

    def gemm_seconds(self) -> float:
        job = self.job
        sizes = ["--inputs", job.inputs, "--batch-size", job.batch_size]
        parts = self.call("bench", *model_options(job), *sizes)["parts"]
        return job.steps * sum(float(part["seconds"]) for part in parts if part["flops"] > 0)

    def train(self, runs: int) -> Any:
        model = self.job
        return self.call(
            "train", self.files.features, "--labels", self.files.targets, *model_options(model),
            "--lr", model.lr, "--epochs", runs * model.epochs,
            "--batch-size", "all" if model.batch_size == model.rows else model.batch_size,
            "--validation", 0, "--scale", "none", "--seed", 0, "--init", self.weights_file,
            "--path", self.path,
            *([] if model.shuffle else ["--no-shuffle"]),
        )  # fmt: skip

    def call(self, *arguments: object) -> Any:
        setup = self.setup
        where = ["--device", setup.device, "--threads", setup.threads]
        command = [self.program, *arguments, *where, "--precision", setup.precision, "--json"]
        return run_for_json([str(word) for word in command], self.deadline)

    @property
    def weights_file(self) -> Path:
        return self.files.folder / "init.safetensors"
