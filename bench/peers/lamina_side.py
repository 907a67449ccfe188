"""Times lamina through its command line."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .data import Array, DataFiles, initial_weights
from .jobs import Job, Layer, Setup
from .measurement import Measurement, run_for_json, warm_runs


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
    return [str(layer.width), *activation, *dropout]


def named_weights(job: Job) -> dict[str, Array]:
    tensors: dict[str, Array] = {}
    position = 0
    for layer, (weight, bias) in zip(job.layers, initial_weights(job), strict=True):
        tensors |= {f"{position}.weight": weight, f"{position}.bias": bias}
        position += len(layer_words(layer))
    return tensors


def model_options(model: Job) -> list[object]:
    layers = ",".join(word for layer in model.layers for word in layer_words(layer))
    return ["--layers", layers, "--loss", model.loss, "--optimizer", model.optimizer]


@dataclass(frozen=True)
class Lamina:
    program: Path
    setup: Setup
    job: Job
    files: DataFiles
    deadline: float

    def measure(self) -> Measurement:
        write_safetensors(self.weights_file, named_weights(self.job))
        peak_flops = self.peak_flops()
        firsts = [self.train(model, runs=1) for model in self.job.models()]
        cold = sum(first["train_seconds"] for first in firsts)
        wants_gemms = self.job.target is not None and self.job.target.of == "GEMMs"
        return Measurement(
            warm=self.warm_seconds(warm_runs(cold)),
            cold=cold,
            losses=[first["train"]["loss"] for first in firsts],
            remark=f"{firsts[0]['path']} on {firsts[0]['device']}",
            peak_flops=peak_flops,
            gemm_seconds=self.gemm_seconds() if wants_gemms else None,
        )

    def warm_seconds(self, runs: int) -> float:
        """Trains for several times the job's length, and takes the best stretch but the first."""
        seconds = [0.0] * (1 + runs)
        for model in self.job.models():
            for index, epoch in enumerate(self.train(model, 1 + runs)["history"]):
                seconds[index // model.epochs] += epoch["seconds"]
        return min(seconds[1:])

    def peak_flops(self) -> float:
        report = self.call("bench", "--layers", 64, "--inputs", 64, "--batch-size", 64)
        return float(report["ceilings"]["flops_per_second"])

    def gemm_seconds(self) -> float:
        job = self.job
        sizes = ["--inputs", job.inputs, "--batch-size", job.batch_size]
        parts = self.call("bench", *model_options(job), *sizes)["parts"]
        return job.steps * sum(float(part["seconds"]) for part in parts if part["flops"] > 0)

    def train(self, model: Job, runs: int) -> Any:
        return self.call(
            "train", self.files.features, "--labels", self.files.targets, *model_options(model),
            "--lr", model.lr, "--epochs", runs * model.epochs,
            "--batch-size", "all" if model.batch_size == model.rows else model.batch_size,
            "--validation", 0, "--scale", "none", "--seed", 0, "--init", self.weights_file,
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
