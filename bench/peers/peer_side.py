"""Times a peer in a fresh process, so that no thread pool outlives its turn."""

import os
import pickle
import sys
from dataclasses import dataclass
from importlib.util import find_spec

from .data import DataFiles
from .forms import Form, JaxForm
from .jobs import Job, Setup
from .measurement import Failure, Measurement, run_for_json

# Keeps glibc from giving large blocks back to the kernel, to be faulted in again at the next step.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


@dataclass(frozen=True)
class Request:
    form: Form
    setup: Setup
    job: Job
    files: DataFiles

    def measure(self, deadline: float) -> Measurement:
        if find_spec(self.form.package) is None:
            raise Failure("not installed")
        command = [sys.executable, "-m", f"{__package__}.worker"]
        return Measurement(
            **run_for_json(command, deadline, pickle.dumps(self), self.environment())
        )

    def environment(self) -> dict[str, str]:
        environment = dict(os.environ) | KEEP_MEMORY
        if isinstance(self.form, JaxForm):
            flags = f"{environment.get('XLA_FLAGS', '')} {self.form.xla_flags}"
            return environment | {"XLA_FLAGS": flags.strip(), "JAX_TRACEBACK_FILTERING": "off"}
        # A cache that starts empty puts compiling in the first round's cold time, and only there.
        cache = self.files.folder / f"inductor-{self.form.captured}"
        return environment | {"TORCHINDUCTOR_CACHE_DIR": str(cache)}
