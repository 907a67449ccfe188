"""What one timing of one side gives, and the rules that all sides are timed by."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WARM_SECONDS = 0.3
MOST_RUNS = 20


@dataclass(frozen=True)
class Measurement:
    warm: float  # Seconds for the job, at best, once it has been run before.
    cold: float  # Seconds from data in host memory to the end of the first run.
    losses: list[float]  # Each model's, after the first run, with dropout off.
    remark: str = ""
    peak_flops: float | None = None  # A second, for the whole device.
    gemm_seconds: float | None = None  # For the job's matrix products alone.


class Failure(Exception):
    """A side gave no measurement."""


def warm_runs(seconds_each: float) -> int:
    return min(max(round(WARM_SECONDS / seconds_each), 2), MOST_RUNS)


def run_for_json(command: list[str], deadline: float, stdin: bytes = b"") -> Any:
    """What the command prints, if it ends well before time.monotonic() reaches the deadline."""
    try:
        process = subprocess.run(
            command,
            input=stdin,
            cwd=ROOT,
            capture_output=True,
            timeout=deadline - time.monotonic(),
        )
        if process.returncode == 0:
            return json.loads(process.stdout)
    except subprocess.TimeoutExpired:
        raise Failure("ran out of time") from None
    except (OSError, json.JSONDecodeError) as error:
        raise Failure(str(error)) from None
    complaint = process.stderr.decode(errors="replace").strip().rpartition("\n")[-1]
    raise Failure(f"exit status {process.returncode}: {complaint}")
