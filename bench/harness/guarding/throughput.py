"""Servers natively, recorded and guarded, in alternating rounds.

A run repeats the load of `bench/run` on one server until it has lasted long enough for checkpoints.
"""

import sys
from dataclasses import dataclass
from statistics import mean, median

from ..measure import NATIVE, RECORD
from ..report import figure, table
from ..runner import Failed
from ..workloads import BY_NAME, Workload
from .backspin import Backspin
from .processes import workplace

GUARD = "guard"
MODES = [NATIVE, RECORD, GUARD]
# Of the throughput under `record`.
LOSS_CEILING_PERCENT = 5

HEADING = ["Server", "Native s", "Record s", "Guard s", "Loss %", "Ceiling", "By round"]
HEADING += ["Record's checkpoints", "Guard's"]
LEGEND = """\
A time is that of one fixed load, and the median of the rounds. The loss is of throughput, under
`guard` against `record`. Checkpoints are those taken in each round."""


@dataclass(frozen=True)
class Served:
    seconds_per_load: float
    checkpoints: int


def measure(backspin: Backspin, rounds: int, seconds: int) -> str:
    rows = [_row(backspin, BY_NAME[name], rounds, seconds) for name in ("redis", "nginx")]
    return f"{table([HEADING, *rows])}\n\n{LEGEND}"


def _row(backspin: Backspin, workload: Workload, rounds: int, seconds: int) -> list[str]:
    runs: dict[str, list[Served]] = {mode: [] for mode in MODES}
    for index in range(rounds):
        print(f"  {workload.name}, round {index + 1}", file=sys.stderr)
        # Rotated, so that no mode always runs while the disk is busy with another's files.
        first = index % len(MODES)
        for mode in MODES[first:] + MODES[:first]:
            try:
                runs[mode].append(_serve(backspin, workload, mode, seconds))
            except Failed as failure:
                raise Failed(f"{workload.name}, {mode}: {failure}") from None

    times = {mode: [run.seconds_per_load for run in runs[mode]] for mode in MODES}
    loss = _loss(median(times[RECORD]), median(times[GUARD]))
    return [
        workload.name,
        *(figure(median(times[mode]), ".2f") for mode in MODES),
        figure(loss, "z.1f", LOSS_CEILING_PERCENT),
        str(LOSS_CEILING_PERCENT),
        ", ".join(figure(it, "z.1f") for it in map(_loss, times[RECORD], times[GUARD])),
        *(", ".join(str(run.checkpoints) for run in runs[mode]) for mode in (RECORD, GUARD)),
    ]


def _loss(recorded_seconds: float, guarded_seconds: float) -> float:
    return 100 * (1 - recorded_seconds / guarded_seconds)


def _serve(backspin: Backspin, workload: Workload, mode: str, seconds: int) -> Served:
    runner = backspin.runner
    with workplace() as scratch:
        prefixes = {RECORD: backspin.record_prefix(scratch), GUARD: backspin.guard_prefix(scratch)}
        with runner.server(workload, prefixes.get(mode, []), scratch) as (server, port):
            loads: list[float] = []
            while sum(loads) < seconds:
                loads.append(runner.load(workload, port, scratch))
            checkpoints = backspin.status(scratch)["pauses"] if mode == GUARD else 0
            runner.stop(server).expect(0)
        if mode == RECORD:
            checkpoints = len(backspin.checkpoints(scratch))
    return Served(mean(loads), checkpoints)
