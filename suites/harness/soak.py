"""The `mixed` fixture, over and over, while every core has something else to do."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

from .sandbox import Run
from .suite import Case, Suite
from .tools import fixture_source

ROUNDS = 1000
QUICK_ROUNDS = 20


def load(rounds: int) -> Suite:
    return Suite(
        name="soak",
        cases=[Case(f"round-{n}", ["mixed"], n <= QUICK_ROUNDS) for n in range(1, rounds + 1)],
        version=fixture_source("mixed").read_text(),
        complaint=_complaint,
        target=lambda _: rounds,
        setting=_busy_machine,
    )


def _complaint(run: Run) -> str | None:
    return None if run.status == 0 else f"status {run.status}: {run.last_line}"


@contextlib.contextmanager
def _busy_machine() -> Iterator[None]:
    spin = ["setpriv", "--pdeathsig=KILL", "sh", "-c", "while :; do :; done"]
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.callback(stack.enter_context(subprocess.Popen(spin)).kill)
        yield
