"""Times each feature through C++, C, Python and the command line, beside the fastest peer.

    pip install onnx onnxruntime pandas polars safetensors scikit-learn
    PYTHONPATH=build/python python3 bench/features.py [--scale 10] [FEATURE...]

At scale 1 the table has 20,000 rows of 20 numbers, 3 columns of words and 5 classes, and the model
that is saved is 784-256-10. Times are the best of two or more runs, in milliseconds. Those of the
command line, and all of "start", are of a whole process.
"""

import argparse
import contextlib
import importlib
import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import safetensors.numpy
from sklearn import compose, metrics, neural_network, pipeline, preprocessing

Work = Callable[[], object]
LAYERS = "128,relu,64,relu,5"
WORDS = ["colour", "town", "code"]
FIT = f"--layers {LAYERS} --optimizer adam --epochs 5 --patience 5"
COMMANDS = {
    "start": "predict arrays.safetensors row.npy",
    "fit": f"train x.npy --labels y.npy {FIT} --out arrays.safetensors",
    "fit table": f"train table.csv --target y {FIT} --out table.safetensors",
    "predict": "predict arrays.safetensors x.npy",
    "predict table": "predict table.safetensors table.csv",
    "score": "eval arrays.safetensors x.npy --labels y.npy",
    "load": "info wide.safetensors",
    "export": "export wide.safetensors --onnx out",
}
FEATURES = [
    "start", "read", "encode", "fit", "fit table", "predict", "predict table", "predict a row",
    "score", "diagnose", "report", "load", "save", "export",
]  # fmt: skip


def best_of(work: Work) -> float:
    best, runs, end = math.inf, 0, time.perf_counter() + 0.3
    while runs < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        best, runs = min(best, time.perf_counter() - start), runs + 1
    return best


def run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout


def write_data(rows: int) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 20)).astype("f")
    y = (x @ random.normal(size=(20, 5)) + random.normal(size=(rows, 5))).argmax(axis=1)
    for name, values in {"x": x, "y": y, "row": x[:1]}.items():
        np.save(f"{name}.npy", values)
    columns = {f"x{i}": column for i, column in enumerate(x.T)}
    for name, count in zip(WORDS, (3, 10, 30), strict=True):
        columns[name] = np.strings.add(name, random.integers(count, size=rows).astype(str))
    pl.DataFrame({**columns, "y": np.strings.add("class", y.astype(str))}).write_csv("table.csv")


def in_python(lamina: Any) -> dict[str, Work]:
    x, y = np.load("x.npy"), np.load("y.npy")
    frame = pd.read_csv("table.csv")
    labels = frame.pop("y")
    arrays, table, wide = (
        lamina.Model.load(f"{name}.safetensors") for name in ("arrays", "table", "wide")
    )
    predictor = lamina.Predictor(arrays)
    train = partial(
        lamina.train, layers=LAYERS, optimizer=lamina.Adam(), epochs=5, batch_size=256, patience=5
    )
    start = "lamina.Model.load('arrays.safetensors').predict(numpy.load('row.npy'))"
    return {
        "start": partial(run, sys.executable, "-c", f"import numpy, lamina; {start}"),
        "fit": partial(train, x, y),
        "fit table": partial(train, frame, labels),
        "predict": partial(predictor.predict, x),
        "predict table": partial(table.predict, frame),
        "predict a row": partial(arrays.predict, x[:1]),
        "load": partial(lamina.Model.load, "wide.safetensors"),
        "save": partial(wide.save, "out"),
        "export": partial(wide.export_onnx, "out"),
    }


def synced(save: Callable[[str], object]) -> None:
    """As lamina's files are."""
    save("out")
    with Path("out").open() as file:
        os.fsync(file.fileno())


def in_peers() -> dict[str, tuple[str, Work]]:
    """The table is in memory here, as it is for lamina's Python."""
    x, y = np.load("x.npy"), np.load("y.npy")
    frame = pd.read_csv("table.csv")
    labels = frame.pop("y")
    numbers = frame.drop(columns=WORDS).astype("f")
    frame[numbers.columns] = numbers
    encoder = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False, dtype="f"), WORDS),
        remainder=preprocessing.StandardScaler(),
    )
    mlp = partial(
        neural_network.MLPClassifier, (128, 64), batch_size=256, max_iter=5, early_stopping=True
    )
    of_table = pipeline.make_pipeline(encoder, mlp())
    of_table.fit(frame[:2000], labels[:2000])
    session = onnxruntime.InferenceSession("arrays.onnx")
    tensors, graph = safetensors.numpy.load_file("wide.safetensors"), onnx.load("wide.onnx")

    def classify(rows: Any) -> Any:
        return session.run(["outputs"], {"features": rows})[0].argmax(axis=1)

    def score() -> object:
        chances = session.run(["probabilities"], {"features": x})[0]
        return (
            metrics.log_loss(y, chances),
            metrics.roc_auc_score(y, chances, multi_class="ovr"),
            metrics.f1_score(y, chances.argmax(axis=1), average="macro"),
        )

    start = "InferenceSession('arrays.onnx').run(None, {'features': numpy.load('row.npy')})"
    start = f"import numpy, onnxruntime; onnxruntime.{start}"
    fit = pipeline.make_pipeline(preprocessing.StandardScaler(), mlp()).fit
    return {
        "start": ("ONNX Runtime", partial(run, sys.executable, "-c", start)),
        "read": ("Polars", partial(pl.read_csv, "table.csv")),
        "encode": ("scikit-learn", partial(encoder.fit_transform, frame)),
        "fit": ("scikit-learn", partial(fit, x, y)),
        "fit table": ("scikit-learn", partial(of_table.fit, frame, labels)),
        "predict": ("ONNX Runtime", partial(classify, x)),
        "predict table": ("scikit-learn", partial(of_table.predict, frame)),
        "predict a row": ("ONNX Runtime", partial(classify, x[:1])),
        "score": ("scikit-learn", score),
        "load": ("safetensors", partial(safetensors.numpy.load_file, "wide.safetensors")),
        "save": ("safetensors", partial(synced, partial(safetensors.numpy.save_file, tensors))),
        "export": ("onnx.save", partial(synced, partial(onnx.save, graph))),
    }


def cell(seconds: float | None) -> str:
    return "" if seconds is None else f"{float(f'{1e3 * seconds:.3g}'):,g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=FEATURES, metavar="FEATURE")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the rows and the model")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    program, timer = (options.build.resolve() / name for name in ("lamina", "lamina_features"))
    lamina = importlib.import_module("lamina")
    os.environ["PYTHONPATH"] = str(Path(str(lamina.__file__)).parents[1])
    warnings.simplefilter("ignore")

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_data(20_000 * options.scale)
        lamina.Model(784, f"{256 * options.scale},relu,10").save("wide.safetensors")
        for feature in ("fit", "fit table"):
            run(program, *COMMANDS[feature].split())
        for name in ("arrays", "wide"):
            run(program, "export", f"{name}.safetensors", "--onnx", f"{name}.onnx")
        python, peers = in_python(lamina), {} if options.no_peers else in_peers()

        print("| feature | C++ | C | Python | command line | peer | which |\n" + "| --- " * 7 + "|")
        for feature in options.features:
            times: list[float | None] = []
            for api in ("C++", "C"):
                call = partial(run, timer, api, feature)
                said = str(best_of(call)) if feature == "start" else call()
                times.append(float(said) if said else None)
            command = partial(run, program, *COMMANDS.get(feature, "").split())
            peer, theirs = peers.get(feature, ("", None))
            for work in (python.get(feature), command if feature in COMMANDS else None, theirs):
                times.append(None if work is None else best_of(work))
                time.sleep(0.1)  # For threads that spin to fall asleep.
            print("|", " | ".join([feature, *map(cell, times), peer]), "|", flush=True)


if __name__ == "__main__":
    main()
