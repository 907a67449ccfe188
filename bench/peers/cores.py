"""Holds every side to the same CPUs. Affinity is the one limit on threads that JAX obeys."""

import os
from pathlib import Path


def rank_in_core(cpu: int) -> int:
    """0 for a core's first hardware thread, and 1 for the others."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    if not siblings.exists():
        return 0
    first = siblings.read_text().replace("-", ",").split(",")[0]
    return int(int(first) != cpu)


def usable_cpus() -> list[int]:
    """In an order that takes a thread of every core before it doubles up on any."""
    return sorted(os.sched_getaffinity(0), key=lambda cpu: (rank_in_core(cpu), cpu))


def confine(threads: int) -> None:
    """Binds this process, and all that it starts later."""
    os.sched_setaffinity(0, usable_cpus()[:threads])
