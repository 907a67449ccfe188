"""Checks that safetensors, PyTorch and ONNX Runtime open lamina's files and agree with it to 1e-5.

    pip install -r tests/portability/requirements.txt
    python3 tests/portability/check.py [build/lamina]

PyTorch's side is built from docs/file-format.md alone, and so is also a worked example of it.
"""

import csv
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import nn

Array = NDArray[np.float64]
Json = dict[str, Any]

TOLERANCE = 1e-5
ROWS = 200
ACTIVATIONS = [
    "identity",
    "relu",
    "leaky_relu:0.2",
    "sigmoid",
    "tanh",
    "softplus",
    "silu",
    "gelu",
    "gelu_tanh",
    "elu:0.5",
    "mish",
    "sine:1.5",
]
OTHER_LAYERS = "flatten,7,batchnorm:0.01,relu,dropout:0.2,7:nobias,residual:4,layernorm:0.001,out"


class Sine(nn.Module):
    def __init__(self, frequency: float) -> None:
        super().__init__()
        self.frequency = frequency

    def forward(self, x: Any) -> Any:
        return torch.sin(self.frequency * x)


class Residual(nn.Module):
    def __init__(self, span: int) -> None:
        super().__init__()
        self.span = span


def torch_layers(inputs: int, layers: str) -> Iterator[Any]:
    width = inputs
    for item in layers.split(","):
        name, *settings = item.split(":")
        if name.isdigit():
            yield nn.Linear(width, int(name), bias=not settings)
            width = int(name)
        elif name in ("layernorm", "batchnorm"):
            norm = nn.LayerNorm if name == "layernorm" else nn.BatchNorm1d
            yield norm(width, *map(float, settings))
        elif name == "residual":
            yield Residual(int(settings[0]))
        elif name == "gelu_tanh":
            yield nn.GELU("tanh")
        else:
            # PyTorch's other names are ours in another letter case.
            modules = {key.lower(): module for key, module in vars(nn).items()} | {"sine": Sine}
            yield modules[name.replace("_", "")](*map(float, settings))


def encode(column: Json, x: Array) -> list[Array]:
    """A feature's inputs, from numbers, seconds or indices of categories."""
    if column["kind"] == "category":
        hot = [np.where(x == index, 1.0, 0.0) for index in range(len(column["categories"]))]
        return [hot[1] - hot[0]] if len(hot) == 2 else hot
    inputs = [(np.nan_to_num(x, nan=column["fill"]) - column["mean"]) / column["deviation"]]
    for period in column.get("periods", []):
        inputs += [np.nan_to_num(wave(2 * np.pi * x / period)) for wave in (np.sin, np.cos)]
    return inputs


def by_pytorch(path: Path, model: Json, x: Array) -> Array:
    network = nn.Sequential(*torch_layers(model["inputs"], model["layers"]))
    network.load_state_dict(safetensors.torch.load_file(path))
    network.eval().requires_grad_(False)

    schema = model.get("schema")
    if schema:
        x = np.column_stack(
            [v for i, c in enumerate(schema["features"]) for v in encode(c, x[:, i])]
        )
    if (scaling := model["feature_scaling"])["mean"]:
        x = (x - scaling["mean"]) / scaling["deviation"]
    values = [torch.tensor(x, dtype=torch.float32)]
    for layer in network:
        adds = isinstance(layer, Residual)
        values.append(values[-1] + values[-1 - layer.span] if adds else layer(values[-1]))

    if model["loss"]["name"] == "cross_entropy":
        return np.array(values[-1].softmax(1).tolist())
    if model["loss"]["name"] == "bce":
        return np.array(values[-1].sigmoid().tolist())
    y: Array = np.array(values[-1].tolist())
    if (scaling := model["target_scaling"])["mean"]:
        y = y * scaling["deviation"] + scaling["mean"]
    return y + [target["mean"] for target in schema["targets"]] if schema else y


def by_onnx_runtime(path: Path, x: Array) -> Array:
    onnx.checker.check_model(str(path), full_check=True)
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    wide = session.get_inputs()[0].type == "tensor(double)"
    results = session.run(None, {"features": x.astype(np.float64 if wide else np.float32)})
    return np.array(results[-1], dtype=np.float64)


def as_number(column: Json, cell: str) -> float:
    if column["kind"] == "category":
        return column["categories"].index(cell) if cell in column["categories"] else np.nan
    if column["kind"] == "date" and cell:
        return datetime.fromisoformat(cell).timestamp()
    return float(cell or "nan")


def write_data(folder: Path) -> None:
    random = np.random.default_rng(0)
    x = random.normal(3, 2, (ROWS, 5)).astype(np.float32)
    np.save(folder / "x.npy", x)
    np.save(folder / "classes.npy", x[:, :3].argmax(1))
    np.save(folder / "amounts.npy", x[:, :2] * [10, 0.1] + [50, 0])
    start = datetime(2020, 1, 1, tzinfo=UTC)
    with (folder / "t.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["a", "b", "stamp", "town", "flag", "when", "kind", "price", "offset"])
        for a, b, c, d, e in x.tolist():
            when = start + timedelta(seconds=round(2e7 * e))
            features = [a, b, 1.7e9 + c, random.choice(["Ely", "Rye", "Wem"]), d > 3, when]
            gappy = ["" if random.random() < 0.05 else cell for cell in features]
            table.writerow([*gappy, "low" if a < b else "high", 10 * a + c, 1e6 + b])


@dataclass
class Case:
    data: str
    options: str

    def features(self, folder: Path, model: Json) -> Array:
        if "schema" not in model:
            return np.array(np.load(folder / self.data), dtype=np.float64)
        with (folder / self.data).open(newline="") as file:
            columns = model["schema"]["features"]
            rows = csv.DictReader(file)
            return np.array([[as_number(c, row[c["name"]]) for c in columns] for row in rows])

    def errors(self, program: Path, folder: Path) -> tuple[float, float]:
        """PyTorch's and ONNX Runtime's largest, in deviations of the answers where those pass 1."""

        def lamina(line: str) -> str:
            run = subprocess.run(
                [program, *line.split()], cwd=folder, capture_output=True, text=True
            )
            if run.returncode != 0:
                sys.exit(f"lamina {line}\n{run.stderr}")
            return run.stdout

        lamina(f"train {self.data} {self.options} --lr 0.02 --epochs 20 --device cpu --out m")
        lamina("export m --onnx m.onnx")
        with safetensors.safe_open(folder / "m", "pt") as file:
            model = json.loads(file.metadata()["lamina.model"])
        proba = "--proba" if model["loss"]["name"] in ("bce", "cross_entropy") else ""
        answers = lamina(f"predict m {self.data} --device cpu {proba}")
        want = np.loadtxt(io.StringIO(answers), delimiter=",", skiprows=1, ndmin=2)

        def error(got: Array) -> float:
            assert got.shape == want.shape
            return float(np.max(np.abs(got - want) / np.maximum(want.std(0), 1)))

        x = self.features(folder, model)
        return error(by_pytorch(folder / "m", model, x)), error(
            by_onnx_runtime(folder / "m.onnx", x)
        )


CASES = [
    *(Case("x.npy", f"--labels classes.npy --layers 9,{name},out") for name in ACTIVATIONS),
    Case("x.npy", f"--labels classes.npy --layers {OTHER_LAYERS}"),
    Case("x.npy", f"--labels amounts.npy --layers {OTHER_LAYERS}"),
    Case("x.npy", "--labels amounts.npy --layers 9,tanh,out --scale none"),
    Case("t.csv", "--target kind --layers 9,relu,out"),
    Case("t.csv", "--target kind --layers 9,relu,1"),
    Case("t.csv", "--target price --ignore stamp,when,offset --layers 9,silu,out"),
    Case("t.csv", "--target price,offset --layers 9,silu,out"),
]


def main() -> int:
    program = Path(sys.argv[1] if len(sys.argv) > 1 else "build/lamina").resolve()
    failures = 0
    print("PyTorch  ONNX     case")
    with tempfile.TemporaryDirectory() as name:
        write_data(Path(name))
        for case in CASES:
            errors = case.errors(program, Path(name))
            failures += not all(error <= TOLERANCE for error in errors)
            print(f"{errors[0]:.1e}  {errors[1]:.1e}  {case.data} {case.options}")
    print(f"{len(CASES) - failures} of {len(CASES)} agree to {TOLERANCE}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
