"""Times a peer in a process of its own, so that no thread pool outlives its turn."""

import os
import pickle
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from .data import DataFiles
from .forms import Form, JaxForm
from .jobs import Job, Setup
from .measurement import ROOT, Failure, Measurement

# Keeps glibc from giving large blocks back to the kernel, to be faulted in again at the next step.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


@cache
def worker(package: str) -> subprocess.Popen[bytes]:
    """Imports the peer once, which takes longer than most jobs. It ends with this process."""
    return subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.worker", package],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | KEEP_MEMORY | {"JAX_TRACEBACK_FILTERING": "off"},
        cwd=ROOT,
    )


@dataclass(frozen=True)
class Request:
    form: Form
    setup: Setup
    job: Job
    files: DataFiles

    def measure(self, deadline: float) -> Measurement:
        if find_spec(self.form.package) is None:
            raise Failure("not installed")
        process = worker(self.form.package)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps((self, deadline - time.monotonic())))
            process.stdin.flush()
            answer: Measurement | Failure = pickle.load(process.stdout)
        except (OSError, EOFError):
            raise Failure(f"could not import {self.form.package}") from None
        if isinstance(answer, Failure):
            raise answer
        return answer

    def environment(self) -> dict[str, str]:
        """What the form needs set before the peer's first use."""
        if isinstance(self.form, JaxForm):
            return {"XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {self.form.xla_flags}".strip()}
        # A cache that starts empty puts compiling in the first round's cold time, and only there.
        return {
            "TORCHINDUCTOR_CACHE_DIR": str(self.files.folder / f"inductor-{self.form.captured}")
        }
