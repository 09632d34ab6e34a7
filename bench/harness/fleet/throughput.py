"""Two guarded servers, of which one is in a fleet, take the load of `bench/run` in turns.

Runs differ by more than the cost that is sought, so there are many, in pairs. The agent is stopped
while the other server has its turn, and so costs only its own.
"""

import os
import signal
import sys
from dataclasses import replace
from math import exp, log, sqrt
from pathlib import Path
from statistics import mean, stdev

from ..guarding import processes
from ..guarding.backspin import Backspin
from ..report import figure, table
from ..runner import Failed, scratch_folder
from ..workloads import BY_NAME, Workload
from .site import URL, Site, site

LOSS_CEILING_PERCENT = 2
# Both are started again after so many pairs, since two processes of one program differ too.
PAIRS = 6
HEADING = ["Server", "Loss %", "Standard error", "Ceiling", "The agent's CPU, % of a core"]


def measure(backspin: Backspin, rounds: int) -> str:
    with site(backspin) as here:
        rows = [_row(here, BY_NAME[name], rounds) for name in ("redis", "nginx")]
    return f"{table([HEADING, *rows])}\n\nOf {rounds} pairs of runs."


def _row(here: Site, workload: Workload, rounds: int) -> list[str]:
    print(f"  {workload.name}", file=sys.stderr)
    if workload.name == "nginx":
        # Root is the only user that this namespace has.
        workload = replace(workload, command=f"{workload.command} -g 'user root root;'")
    batches = [_batch(here, workload) for _ in range(max(2, rounds // PAIRS))]
    logs = [ratio for ratio, _ in batches]
    loss, error = 100 * (1 - exp(-mean(logs))), 100 * stdev(logs) / sqrt(len(logs))
    cells = [figure(loss, "z.1f", LOSS_CEILING_PERCENT), figure(error, ".1f")]
    share = figure(100 * mean(share for _, share in batches), ".2f")
    return [workload.name, *cells, str(LOSS_CEILING_PERCENT), share]


def _batch(here: Site, workload: Workload) -> tuple[float, float]:
    """The mean logarithm of the ratio of the times, and the agent's share of a core."""
    backspin, runner = here.backspin, here.backspin.runner
    with (
        scratch_folder() as one,
        scratch_folder() as other,
        runner.server(workload, backspin.guard_prefix(one), one) as (alone, plain),
        runner.server(workload, backspin.guard_prefix(other, "--fleet", URL), other) as (job, port),
    ):
        agent = _agent(job.process.pid)
        runner.load(workload, plain, one)
        runner.load(workload, port, other)
        times: dict[int, list[float]] = {plain: [], port: []}
        before = _cpu_seconds(agent)
        for turn in [plain, port, port, plain] * (PAIRS // 2):
            os.kill(agent, signal.SIGCONT if turn == port else signal.SIGSTOP)
            times[turn].append(runner.load(workload, turn, one))
        share = (_cpu_seconds(agent) - before) / sum(times[port])
        os.kill(agent, signal.SIGCONT)
        for scratch, server in ((one, alone), (other, job)):
            backspin.status(scratch)
            runner.stop(server).expect(0)
    return mean(map(log, times[port])) - mean(map(log, times[plain])), share


def _agent(meter: int) -> int:
    for pid in processes.descendants(meter):
        if processes.name(pid) == "backspin-agent":
            return pid
    raise Failed("the guard has no agent")


def _cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(it.read_text().split()[0]) for it in threads) / 1e9
