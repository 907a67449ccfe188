"""Small data sets, and ways to run other programs."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lamina

Array = NDArray[Any]


def blobs(rows: int = 300, classes: int = 3) -> tuple[Array, Array]:
    """Four features, of which one stands out for each class."""
    y = np.arange(rows) % classes
    x = np.random.default_rng(0).normal(size=(rows, 4)).astype(np.float32)
    x[np.arange(rows), y] += 6
    return x, y


def plane(rows: int = 300) -> tuple[Array, Array]:
    x = np.random.default_rng(1).normal(size=(rows, 4)).astype(np.float32)
    return x, x @ np.array([1, -2, 0.5, 3], np.float32)


def trainer_for(layers: str = "16,relu,3", **options: Any) -> lamina.Trainer:
    model = lamina.Model(4, layers, seed=1)
    return lamina.Trainer(model, lamina.CrossEntropy(), lamina.Adam(0.02), **options)


def same_weights(a: lamina.Model, b: lamina.Model) -> bool:
    ours, theirs = a.tensors(), b.tensors()
    return ours.keys() == theirs.keys() and all((ours[key] == theirs[key]).all() for key in ours)


def run_python(code: str) -> str:
    """What a new process prints. It can import this module, and must end well and say no more."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
