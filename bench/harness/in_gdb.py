"""Runs inside gdb, on a recording of `src/moves.c`, and prints the seconds of each move as JSON."""

import json
import statistics
import time

import gdb

PROBES = 5_000_000
STEPS = 200


def timed(command: str) -> float:
    start = time.perf_counter()
    gdb.execute(command, to_string=True)
    return time.perf_counter() - start


def expect(condition: str) -> None:
    if not gdb.parse_and_eval(condition):
        raise gdb.GdbError(f"the move ended where {condition} is false")


def go_to_stage(command: str, stage: int) -> float:
    timed(f"tbreak mark if stage == {stage}")
    seconds = timed(command)
    expect(f"stage == {stage}")
    return seconds


def measure() -> dict[str, float]:
    first = [timed("reverse-stepi")]

    go_to_stage("reverse-continue", 4)
    timed("reverse-finish")
    while gdb.parse_and_eval("state->hot == sum"):
        timed("reverse-next")
    over_loop = timed("reverse-next")
    expect("sum == 0")

    timed("watch -l state->watched")
    to_watchpoint = timed("reverse-continue")
    expect("state->watched == 0 && state->hot > 0")
    timed("delete")
    first.append(timed("reverse-stepi"))

    go_to_stage("reverse-continue", 0)
    plain = go_to_stage("continue", 1)
    go_to_stage("reverse-continue", 0)
    timed("break probe if number < 0")
    probed = go_to_stage("continue", 1)
    timed("delete")

    go_to_stage("continue", 2)
    first.append(timed("reverse-stepi"))
    middle = gdb.execute("when", to_string=True)
    timed("goto start")
    timed("goto " + middle)
    first.append(timed("reverse-stepi"))
    later = [timed("reverse-stepi") for _ in range(STEPS)]
    lines = [timed("reverse-step") for _ in range(STEPS)]
    return {
        "first_step": max(first),
        "later_step": statistics.median(later),
        "slowest_later_step": max(later),
        "later_line": statistics.median(lines),
        "over_loop": over_loop,
        "to_watchpoint": to_watchpoint,
        "condition": (probed - plain) / PROBES,
    }


print("figures", json.dumps(measure()))
