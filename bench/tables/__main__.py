"""Five-fold scores and times of `lamina train` with no options and of a scaled scikit-learn MLP."""

import argparse
import json
import subprocess
import time
import warnings
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ..peers.measurement import ROOT
from ..peers.report import Row, table
from .sources import SEEN, UNSEEN, Source

FOLDS = 5

Result = tuple[float, float]  # Accuracy or R², and seconds.


def with_scikit_learn(source: Source, train: Any, test: Any) -> Result:
    """The time is that of fitting alone, from a frame in memory."""
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    network = (
        MLPClassifier(random_state=0)
        if source.classifies
        else TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    )
    pipeline = make_pipeline(columns, StandardScaler(), network)
    start = time.perf_counter()
    pipeline.fit(train.drop(columns=source.target), train[source.target])
    seconds = time.perf_counter() - start
    return pipeline.score(test.drop(columns=source.target), test[source.target]), seconds


def with_lamina(program: Path, source: Source, train: Any, test: Any) -> Result:
    """The time is that of the whole process, which also reads both files and scores."""
    with TemporaryDirectory(prefix="lamina-tables-") as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        task = "classification" if source.classifies else "regression"
        options = ["--target", source.target, "--task", task, "--test", "test.csv", "--json"]
        start = time.perf_counter()
        command = [str(program), "train", "train.csv", *options]
        output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
        seconds = time.perf_counter() - start
    return json.loads(output)["test"]["accuracy" if source.classifies else "r2"], seconds


def compare(program: Path, source: Source) -> tuple[Row, float]:
    """A row of the report, and by how much lamina's score is the higher."""
    frame = source.frame()
    folds = (StratifiedKFold if source.classifies else KFold)(FOLDS, shuffle=True, random_state=1)
    ours, theirs = [], []
    for train, test in folds.split(frame, frame[source.target]):
        ours.append(with_lamina(program, source, frame.iloc[train], frame.iloc[test]))
        theirs.append(with_scikit_learn(source, frame.iloc[train], frame.iloc[test]))
    leads = [a - b for (a, _), (b, _) in zip(ours, theirs, strict=True)]
    our_seconds, their_seconds = (fmean(seconds for _, seconds in side) for side in (ours, theirs))
    row = {
        "table": source.name + ("*" if source in SEEN else ""),
        "rows": f"{len(frame):,}",
        "score": "accuracy" if source.classifies else "R²",
        "lamina": f"{fmean(score for score, _ in ours):.3f}",
        "scikit-learn": f"{fmean(score for score, _ in theirs):.3f}",
        "lead": f"{fmean(leads):+.3f} ± {stdev(leads) / FOLDS**0.5:.3f}",
        "a fit": f"{1000 * our_seconds:,.0f} ms",
        "sooner": f"{their_seconds / our_seconds:.1f}x",
    }
    return row, fmean(leads)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.tables", description=__doc__)
    parser.add_argument("--lamina", type=Path, default=ROOT / "build/lamina", metavar="PATH")
    program = parser.parse_args().lamina.resolve()
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = [compare(program, source) for source in SEEN + UNSEEN]
    print(table([row for row, _ in results]))
    print(
        f"\nMean lead {fmean(lead for _, lead in results):+.4f}. * The recipe was chosen on these."
    )


if __name__ == "__main__":
    main()
