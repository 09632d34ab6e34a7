"""Measures one workload under every tool, in alternating rounds.

Each figure is the best of its rounds, since a shared machine only ever adds time. A tool that fails
in any round has no figure, and sits out the rest.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import inputs
from .runner import Failed, Run, Runner, scratch_folder
from .tools import Peer
from .workloads import Workload

NATIVE, RECORD, REPLAY = OURS = ("native", "record", "replay")


@dataclass(frozen=True)
class Plan:
    runner: Runner
    backspin: str
    peers: list[Peer]
    rounds: int
    peer_rounds: int


@dataclass
class Result:
    """Runs and failures are by column: one of OURS, or a peer's name. No column has both."""

    workload: Workload
    runs: dict[str, list[Run]] = field(default_factory=dict)
    failures: dict[str, Failed] = field(default_factory=dict)
    recording_mb: float | None = None

    def seconds(self, column: str) -> float | None:
        return min((run.seconds for run in self.runs.get(column, [])), default=None)

    def slowdown(self, column: str) -> float | None:
        seconds, native = self.seconds(column), self.seconds(NATIVE)
        return seconds / native if seconds and native else None

    def added_mb(self, column: str) -> float | None:
        """The highest peak over the highest native one: noise is no excuse for memory."""
        if column not in self.runs or NATIVE not in self.runs:
            return None
        peak, native = (max(run.peak_mb for run in self.runs[key]) for key in (column, NATIVE))
        return peak - native

    def attempt(
        self, column: str, start: Callable[[], Run], status: int, output_hash: bytes | None
    ) -> Run | None:
        """Add a run to a column, if it ends as expected."""
        if column in self.failures:
            return None
        try:
            run = start()
            run.expect(status, output_hash)
        except Failed as failure:
            self.failures[column] = failure
            self.runs.pop(column, None)
            return None
        self.runs.setdefault(column, []).append(run)
        return run


def measure(workload: Workload, plan: Plan) -> Result:
    result = Result(workload)
    try:
        if workload.prepare:
            inputs.ensure(workload.prepare)
    except (OSError, subprocess.CalledProcessError) as error:
        result.failures[NATIVE] = Failed(f"its input could not be made: {error}")
        return result

    for peer in plan.peers:
        if workload.execs and not peer.follows_exec:
            reason = "it doesn't follow exec, so most of the work would run natively"
            result.failures[peer.name] = Failed(reason, "no exec")
    for index in range(plan.rounds):
        _round(result, plan, plan.peers if index < plan.peer_rounds else [])
    return result


def _round(result: Result, plan: Plan, peers: list[Peer]) -> None:
    run = partial(plan.runner.workload, result.workload)
    with scratch_folder() as scratch:
        native = result.attempt(NATIVE, partial(run, [], scratch), 0, None)
        if native is None:
            return
        # A server prints its pid and the time, so only a replay can match its output.
        output_hash = None if result.workload.load else native.output_hash

        out = scratch / "out"
        record = partial(run, [plan.backspin, "record", "-o", str(out), "--"], scratch)
        if recorded := result.attempt(RECORD, record, native.status, output_hash):
            size = _size_mb(out)
            result.recording_mb = min(size, result.recording_mb or size)
            replay = partial(plan.runner.command, [plan.backspin, "replay", str(out)], scratch)
            result.attempt(REPLAY, replay, recorded.status, recorded.output_hash)

    for peer in peers:
        with scratch_folder() as scratch:
            start = partial(run, peer.prefix(scratch / "out"), scratch)
            result.attempt(peer.name, start, native.status, output_hash)


def _size_mb(recording: Path) -> float:
    paths = [recording, *recording.rglob("*")]
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6
