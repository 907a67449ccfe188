"""One job's contestants, and their measurements as the rounds go by."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .data import DataFiles
from .forms import jax_forms, torch_forms
from .jobs import Job, Setup
from .lamina_side import Lamina
from .measurement import Failure, Measurement
from .peer_side import Request

LAMINA, FORCED = "lamina", "lamina, forced"
PATHS = ("layered", "fused", "resident")
PEERS = {"PyTorch": torch_forms, "JAX": jax_forms}
TURN_SECONDS = 180
# A form or a forced path that is this many times slower than the fastest is not timed again.
HOPELESS = 2


@dataclass
class Entry:
    """One form of one side."""

    side: str
    form: str
    measure: Callable[[float], Measurement]  # Takes a deadline.
    rounds: list[Measurement] = field(default_factory=list)
    failure: str = ""

    @property
    def warm(self) -> float:
        return min(measurement.warm for measurement in self.rounds)

    @property
    def first(self) -> Measurement:
        return self.rounds[0]

    def take_turn(self, deadline: float) -> str:
        """Returns a word on how it went."""
        try:
            self.rounds.append(self.measure(min(deadline, time.monotonic() + TURN_SECONDS)))
        except Failure as failure:
            self.failure = str(failure)
            return self.failure
        return f"{self.rounds[-1].warm:.4g} s"


class Contest:
    def __init__(self, job: Job, setup: Setup, program: Path, folder: Path, forced: bool) -> None:
        self.job, self.files = job, DataFiles(folder)
        self.entries = [
            Entry(peer, form.name, Request(form, setup, job, self.files).measure)
            for peer, forms in PEERS.items()
            for form in forms(job, setup)
        ]

        # lamina goes last, so that a budget never leaves it with more rounds than the peers.
        def lamina(path: str, deadline: float) -> Measurement:
            return Lamina(program, setup, job, self.files, deadline, path).measure()

        self.entries.append(Entry(LAMINA, setup.precision, partial(lamina, "auto")))
        if forced and len(job.models()) == 1:
            self.entries += [Entry(FORCED, path, partial(lamina, path)) for path in PATHS]

    def timed(self, *sides: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.rounds and entry.side in sides]

    def best(self, *sides: str) -> Entry | None:
        return min(self.timed(*sides), key=lambda entry: entry.warm, default=None)

    def is_out(self, entry: Entry) -> bool:
        if entry.failure:
            return True
        if entry.side == LAMINA or not entry.rounds:
            return False
        rivals = self.timed(FORCED) if entry.side == FORCED else self.timed(*PEERS)
        return any(entry.warm > HOPELESS * rival.warm for rival in rivals)

    def play_round(self, deadline: float) -> None:
        for entry in [entry for entry in self.entries if not self.is_out(entry)]:
            if time.monotonic() >= deadline:
                return
            if not self.files.folder.exists():
                self.files.write(self.job)
            outcome = entry.take_turn(deadline)
            print(f"{self.job.name}: {entry.side} ({entry.form}): {outcome}", file=sys.stderr)
