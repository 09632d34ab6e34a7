"""The pauses and checkpoints of a guarded program with a large heap.

The cadence is forced, and each change is ordered just after a checkpoint. The times in the saved
recording then show which checkpoint holds which change, and that it holds no other.
"""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..report import figure, table
from ..runner import Failed, Job, Runner
from ..tools import compile_c
from .backspin import Backspin
from .processes import workplace

PAUSE_CEILING_MS = 20
STORED_CEILING_PERCENT = 2
EVERY_SECONDS = 3
# Seldom, since `status` competes for a core with the program that is timing its own pauses.
POLL_SECONDS = 0.5


class Program:
    """Gives orders to a running `heap.c`."""

    def __init__(self, runner: Runner, prefix: list[str], mib: int, scratch: Path) -> None:
        self._orders, self._timeout = scratch / "orders", runner.timeout
        self._orders.touch()
        command = [compile_c("heap", scratch), str(mib), str(self._orders)]
        self.job: Job = runner.start(prefix + command, scratch)

    def wait(self, what: str, is_done: Callable[[], bool]) -> None:
        end = time.monotonic() + self._timeout
        while not is_done():
            self.job.expect_running()
            if time.monotonic() > end:
                raise Failed(f"waited more than {self._timeout} s for {what}")
            time.sleep(POLL_SECONDS)

    def change(self) -> tuple[float, float]:
        """When it began and ended."""
        begin, end = map(float, self._order("c").split())
        return begin, end

    def longest_gap_ms(self) -> float:
        """Since the heap was filled."""
        return 1000 * float(self._order("g"))

    def _order(self, letter: str) -> str:
        answered = self.job.output().count("\n")
        with self._orders.open("a") as orders:
            orders.write(letter)
        self.wait("an answer", lambda: self.job.output().count("\n") > answered)
        return self.job.output().splitlines()[answered]


def measure(backspin: Backspin, mib: int, changes: int) -> str:
    with workplace() as scratch:
        options = ["--budget", "16G", "--checkpoint-every", f"{EVERY_SECONDS}s"]
        # The window must still hold the first change when it is saved.
        options += ["--window", "1h"]
        program = Program(backspin.runner, backspin.guard_prefix(scratch, *options), mib, scratch)

        def await_checkpoint() -> None:
            taken = backspin.status(scratch)["pauses"]
            program.wait("a checkpoint", lambda: backspin.status(scratch)["pauses"] > taken)

        with program.job:
            program.longest_gap_ms()  # answered once the heap is full
            start = time.monotonic()
            # None is taken until the last is stored, so the next wait sees this one to its end.
            await_checkpoint()
            spans = []
            for _ in range(changes):
                await_checkpoint()
                spans.append(program.change())
            await_checkpoint()
            await_checkpoint()
            gap, status = program.longest_gap_ms(), backspin.status(scratch)
            seconds = time.monotonic() - start
            saving = backspin.save(scratch)
            backspin.runner.stop(program.job)
        checkpoints = backspin.checkpoints(scratch)
        _, verified = backspin.verify(scratch, round(seconds))

    stored = [100 * size / (mib << 20) for size in _stored(checkpoints, spans)]
    rows: list[tuple[str, float, int | None]] = [
        (
            "The longest pause, by `status`, in ms",
            1000 * status["longest_pause_seconds"],
            PAUSE_CEILING_MS,
        ),
        ("The longest gap in the program's clock, in ms", gap, PAUSE_CEILING_MS),
        ("The same natively, in ms", _native_gap_ms(backspin.runner, mib, changes, seconds), None),
        ("The most stored after 1% changed, in % of the heap", max(stored), STORED_CEILING_PERCENT),
    ]
    cells = [[words, figure(it, ".2f", most), figure(most, "d")] for words, it, most in rows]
    pauses = ", ".join(f"{1000 * it['pause_seconds']:.1f}" for it in checkpoints)
    return (
        f"{table([[f'A heap of {mib} MiB', 'Measured', 'Ceiling'], *cells])}\n\n"
        f"Checkpoints taken in {seconds:.0f} s: {status['pauses']}. The pauses of those saved, "
        f"in ms: {pauses}.\n`save` took {saving:.1f} s. {verified}"
    )


def _stored(checkpoints: list[dict[str, Any]], spans: list[tuple[float, float]]) -> list[int]:
    """The bytes of each checkpoint that follows exactly one whole change."""
    timed = sorted(
        (datetime.fromisoformat(it["time"]).timestamp(), it["bytes"]) for it in checkpoints
    )
    sizes = []
    for (previous, _), (taken, size) in pairwise(timed):
        touching = [(begin, end) for begin, end in spans if begin < taken and previous < end]
        if len(touching) == 1 and previous < touching[0][0] and touching[0][1] < taken:
            sizes.append(size)
    if len(sizes) < len(spans):
        raise Failed(f"not each of the changes {spans} lies alone between two of {timed}")
    return sizes


def _native_gap_ms(runner: Runner, mib: int, changes: int, seconds: float) -> float:
    with workplace() as scratch:
        program = Program(runner, [], mib, scratch)
        with program.job:
            program.longest_gap_ms()
            for _ in range(changes):
                program.change()
                time.sleep(max(0, seconds / changes - POLL_SECONDS))
            return program.longest_gap_ms()
