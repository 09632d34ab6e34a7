"""Presents results as Markdown or JSON."""

import json
import os
import platform
from pathlib import Path

from .measure import NATIVE, OURS, RECORD, REPLAY, Plan, Result
from .workloads import ADDED_MEMORY_CEILING_MB, REPLAY_ALLOWANCE

LEGEND = f"""\
Record, replay and the peers are best wall time over best native wall time. A server's time is that
of a fixed load from a native client. Memory is peak RSS above the native peak, for the largest
process that the command waited for; recording may add {ADDED_MEMORY_CEILING_MB} MB.
A figure in bold is over its ceiling."""


def as_markdown(results: list[Result], plan: Plan, absent: dict[str, str]) -> str:
    """`absent` says, by name, why each peer that was asked for has no column."""
    peers = [peer.name for peer in plan.peers]
    heading = ["Workload", "Native s", "Record", "Ceiling", "Replay", "Ceiling", *peers]
    heading += ["Recording MB", "Record +MB", "Replay +MB"]
    rows = table([heading, *(_row(result, peers) for result in results)])

    setting = f"{machine()}. Rounds: {plan.rounds}"
    setting += f", and {plan.peer_rounds} for peers." if peers else "."
    notes = [f"- {name} was not run: {reason}" for name, reason in absent.items()]
    notes += [
        f"- {result.workload.name}, {column}: {failure}"
        for result in results
        for column, failure in result.failures.items()
    ]
    return "\n\n".join(filter(None, [rows, setting, LEGEND, "\n".join(notes)]))


def as_json(results: list[Result], plan: Plan, absent: dict[str, str]) -> str:
    columns = [*OURS, *(peer.name for peer in plan.peers)]
    workloads = [
        {
            "name": result.workload.name,
            "group": result.workload.group,
            "recording_mb": _rounded(result.recording_mb),
            **{column: _json_cell(result, column) for column in columns},
        }
        for result in results
    ]
    report = {
        "cpu": _cpu(),
        "cores": cores(),
        "kernel": platform.release(),
        "rounds": plan.rounds,
        "peer_rounds": plan.peer_rounds,
        "peers_not_run": absent,
        "workloads": workloads,
    }
    return json.dumps(report, indent=2)


def _json_cell(result: Result, column: str) -> dict[str, object]:
    if failure := result.failures.get(column):
        return {"failed": failure.word, "reason": str(failure)}
    figures = {"seconds": result.seconds(column)}
    if column != NATIVE:
        figures["slowdown"] = result.slowdown(column)
        figures["ceiling"] = _ceiling(result, column)
        figures["added_mb"] = result.added_mb(column)
    return {key: _rounded(value) for key, value in figures.items() if value is not None}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


def _ceiling(result: Result, column: str) -> float | None:
    ceiling = result.workload.ceiling
    return {RECORD: ceiling, REPLAY: ceiling * REPLAY_ALLOWANCE}.get(column)


def _row(result: Result, peers: list[str]) -> list[str]:
    def timing(column: str) -> str:
        if failure := result.failures.get(column):
            return failure.word
        value = result.seconds(column) if column == NATIVE else result.slowdown(column)
        return figure(value, ".2f", _ceiling(result, column))

    return [
        result.workload.name,
        timing(NATIVE),
        timing(RECORD),
        figure(_ceiling(result, RECORD), ".2f"),
        timing(REPLAY),
        figure(_ceiling(result, REPLAY), ".2f"),
        *map(timing, peers),
        figure(result.recording_mb, ".1f"),
        figure(result.added_mb(RECORD), "z.0f", ADDED_MEMORY_CEILING_MB),
        figure(result.added_mb(REPLAY), "z.0f"),
    ]


def figure(value: float | None, form: str, ceiling: float | None = None) -> str:
    if value is None:
        return "-"
    text = format(value, form)
    return f"**{text}**" if ceiling is not None and value > ceiling else text


def table(rows: list[list[str]]) -> str:
    """Padded to be read in a terminal too: names to the left, and figures to the right."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [[name.ljust(name_width), *map(str.rjust, cells, widths)] for name, *cells in rows]
    lines.insert(1, ["-" * name_width, *(":".rjust(width, "-") for width in widths)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    return f"{_cpu()}, {cores()} cores, Linux {platform.release()}"


def _cpu() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def cores() -> int:
    return len(os.sched_getaffinity(0))
