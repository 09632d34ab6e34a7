"""How soon `debug` opens the end of a long recording, and how many cores `verify` keeps busy."""

import resource
import signal

from ..report import cores, figure, table
from ..runner import Failed
from ..tools import compile_c
from .backspin import Backspin, recording
from .processes import reap, workplace

OPENING_CEILING_SECONDS = 5


def measure(backspin: Backspin, seconds: int) -> str:
    runner = backspin.runner
    with workplace() as scratch:
        command = [*backspin.record_prefix(scratch), compile_c("churn", scratch), str(seconds)]
        with runner.start(command, scratch) as job:
            runner.finish(job, seconds).expect(128 + signal.SIGSEGV)
        stored = sum(it["bytes"] for it in backspin.checkpoints(scratch))

        script = scratch / "backtrace.gdb"
        script.write_text("backtrace\n")
        opening, output = backspin.run(
            scratch, "debug", recording(scratch), "--batch", "-x", script, extra_seconds=seconds
        )
        if "#0  crash (" not in output or " main (" not in output:
            raise Failed(f"the backtrace is not that of the crash: {output[-500:]}")

        before = _cpu_seconds()
        wall, verified = backspin.verify(scratch, 2 * seconds)
        busy = (_cpu_seconds() - before) / wall

    rows = [
        [f"A recording of {seconds} s", "Measured", "Ceiling"],
        [
            "`debug` to a backtrace of the failure, in s",
            figure(opening.seconds, ".2f", OPENING_CEILING_SECONDS),
            str(OPENING_CEILING_SECONDS),
        ],
        [f"`verify`'s CPU time over wall time, on {cores()} cores", figure(busy, ".2f"), "-"],
    ]
    return f"{table(rows)}\n\nThe checkpoints take {stored / 1e6:.0f} MB. {verified}"


def _cpu_seconds() -> float:
    """Of all descendants so far, orphans too."""
    reap()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
