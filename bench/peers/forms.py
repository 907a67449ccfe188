"""The ways in which each peer is asked to do a job. The fastest one counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .jobs import Job, Setup

# Compiles a loop over small arrays into one function, in place of a call for each operation. XLA
# passes over any loop that calls YNNPACK, so the second flag is needed for the first to act.
XLA_SMALL_LOOPS = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
    " --xla_cpu_experimental_ynn_fusion_type="
)
# Records even short runs of kernels, and the loops around them, as CUDA graphs.
XLA_GRAPHS = "--xla_gpu_enable_command_buffer=+WHILE,+CONDITIONAL --xla_gpu_graph_min_graph_size=1"


@dataclass(frozen=True)
class TorchForm:
    package: ClassVar = "torch"
    name: str
    one_thread: bool = False
    onednn: bool = False
    compiled: bool = False
    captured: bool = False


@dataclass(frozen=True)
class JaxForm:
    package: ClassVar = "jax"
    name: str
    one_thread: bool = False
    columns: bool = False  # A sample is a column, so that vector lanes run along the batch.
    xla_flags: str = ""
    unroll: int = 1


Form = TorchForm | JaxForm


def torch_forms(job: Job, setup: Setup) -> Sequence[Form]:
    forms = [TorchForm("eager")]
    if setup.gpu:
        forms += [
            TorchForm("CUDA graph", captured=True),
            TorchForm("compiled", compiled=True),
            TorchForm("compiled, CUDA graph", compiled=True, captured=True),
        ]
    elif not job.tiny:
        forms += [TorchForm("oneDNN", onednn=True)]
    elif setup.threads > 1:
        forms += [TorchForm("eager, one thread", one_thread=True)]
    return forms


def jax_forms(job: Job, setup: Setup) -> Sequence[Form]:
    layouts = [JaxForm("rows"), JaxForm("columns", columns=True)]

    def variants(label: str, **settings: Any) -> list[JaxForm]:
        return [replace(form, name=f"{form.name}, {label}", **settings) for form in layouts]

    if setup.gpu:
        return layouts + variants("CUDA graph", xla_flags=XLA_GRAPHS, unroll=10)
    if not job.tiny:
        return layouts
    alone = variants("one thread", one_thread=True) if setup.threads > 1 else []
    return layouts + variants("small loops", xla_flags=XLA_SMALL_LOOPS) + alone
