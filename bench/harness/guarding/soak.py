"""Whether disk, memory and descriptors stay flat under a guard.

The guarded tree is a shell with redis and a stream of short children. redis's load leaves the cores
mostly free, and soon has written every key that it ever will.
"""

import contextlib
import os
import socket
import stat
import time
from pathlib import Path
from statistics import median

from ..paths import SOURCES
from ..report import figure, table
from ..runner import Failed
from ..workloads import BY_NAME
from . import processes
from .backspin import Backspin, guard_folder

# What counts as flat, from the median of the first quarter to that of the last.
GROWTH_CEILING_PERCENT = 10
WARM_UP_SHARE = 0.1
SAMPLE_SECONDS = 2
LEAST_SECONDS = 5 * SAMPLE_SECONDS
PAIRS_PER_SECOND = 500
KEYS = 5000
# As in `brood.sh`.
CHILDREN_PER_LAP = 3

HEADING = ["", "First median", "Last median", "Growth %", "Ceiling", "First peak", "Last peak"]


def measure(backspin: Backspin, seconds: int) -> str:
    with processes.workplace() as scratch:
        prefix = backspin.guard_prefix(scratch, "--window", "10s")
        prefix += ["/bin/sh", str(SOURCES / "brood.sh"), str(scratch)]
        with backspin.runner.server(BY_NAME["redis"], prefix, scratch) as (job, port):
            samples, pairs, start = [], 0, time.monotonic()
            while time.monotonic() < start + seconds:
                pairs = _load(port, pairs, backspin.runner.timeout)
                job.expect_running()
                status = backspin.status(scratch)
                samples.append(_sample(job.process.pid, scratch))
            rate = 2 * pairs / (time.monotonic() - start)
            children = CHILDREN_PER_LAP * (scratch / "laps").stat().st_size
            saving = backspin.save(scratch)
            backspin.runner.stop(job).expect(0)
        _, verified = backspin.verify(scratch)

    return (
        f"{_compare(samples[round(len(samples) * WARM_UP_SHARE) :])}\n\n"
        f"The first and the last quarter of what follows a warm-up of {WARM_UP_SHARE:.0%}.\n"
        f"In {seconds} s there were {children} children, {status['pauses']} checkpoints and "
        f"{rate:.0f} requests a second. The window held {status['window_seconds']:.0f} s at the "
        f"end.\n`save` took {saving:.1f} s. {verified}"
    )


def _load(port: int, done: int, timeout: int) -> int:
    """Send pairs of SET and GET until the next sample. `done` and the result count all so far."""
    with (
        socket.create_connection(("127.0.0.1", port), timeout) as connection,
        connection.makefile("rb") as answers,
    ):
        due = time.monotonic()
        end = due + SAMPLE_SECONDS
        while (now := time.monotonic()) < end:
            time.sleep(max(0, due - now))
            key, value = b"key%d" % (done % KEYS), b"v%063d" % done
            connection.sendall(b"SET %b %b\r\nGET %b\r\n" % (key, value, key))
            expected = b"+OK\r\n$%d\r\n%b\r\n" % (len(value), value)
            if (answer := answers.read(len(expected))) != expected:
                raise Failed(f"redis answered {answer!r}, not {expected!r}")
            done, due = done + 1, due + 1 / PAIRS_PER_SECOND
    return done


def _sample(meter: int, scratch: Path) -> dict[str, float]:
    [guard] = processes.children(meter)
    watched = {
        "guard": guard,
        "supervisor": _supervisor(guard),
        "server": int((scratch / "pid").read_text()),
    }
    return {
        "Disk, in MB": _disk_mb(guard_folder(scratch)),
        **{f"The {who}'s memory, in MB": processes.resident_mb(it) for who, it in watched.items()},
        **{f"The {who}'s descriptors": processes.descriptors(it) for who, it in watched.items()},
    }


def _supervisor(guard: int) -> int:
    for pid in processes.children(guard):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if processes.name(pid) == "backspin-super":
                return pid
    raise Failed("the guard has no supervisor")


def _disk_mb(folder: Path) -> float:
    """Hard links count once. Files come and go meanwhile."""
    blocks, pending = {}, [folder]
    while pending:
        path = pending.pop()
        with contextlib.suppress(FileNotFoundError):
            found = os.lstat(path)
            blocks[found.st_ino] = found.st_blocks
            if stat.S_ISDIR(found.st_mode):
                pending.extend(path.iterdir())
    return sum(blocks.values()) * 512 / 1e6


def _compare(samples: list[dict[str, float]]) -> str:
    quarter = max(1, len(samples) // 4)
    rows = [HEADING]
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        first, last = values[:quarter], values[-quarter:]
        growth = 100 * (median(last) / median(first) - 1)
        medians = [figure(median(it), ".1f") for it in (first, last)]
        peaks = [figure(max(it), ".1f") for it in (first, last)]
        verdict = [figure(growth, "z.1f", GROWTH_CEILING_PERCENT), str(GROWTH_CEILING_PERCENT)]
        rows.append([name, *medians, *verdict, *peaks])
    return table(rows)
