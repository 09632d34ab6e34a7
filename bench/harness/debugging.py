"""Time moves in gdb, on recordings of a program that computes for a given time.

  bench/debug          on recordings of 10 s and of 100 s
  bench/debug 2 30     on these

Debian packages: gcc gdb.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from .cli import positive, program
from .paths import HARNESS
from .runner import scratch_folder
from .tools import build_backspin, compile_c

# Each row's key, words, unit, how many of that are one, and ceiling.
ROWS = [
    ("first_step", "The first `reverse-stepi`, the slowest of 4 arrivals", "ms", 1e3, 100),
    ("later_step", "Later ones, the median of 200", "ms", 1e3, 10),
    ("slowest_later_step", "The slowest of those", "ms", 1e3, 10),
    ("later_line", "`reverse-step`, the median of 200", "ms", 1e3, 10),
    ("over_loop", "`reverse-next` over a line that loops a million times", "ms", 1e3, 300),
    ("to_watchpoint", "`reverse-continue` to a watchpoint beside a hot word", "replays", 1, 2),
    ("condition", "A false breakpoint condition", "µs", 1e6, 0.3),
]
ABORTED = 134


def run(command: list[str], folder: Path, status: int) -> tuple[float, str]:
    """Its seconds and its output."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise RuntimeError(f"{command[1]} exited with {done.returncode}: {done.stderr[-500:]}")
    return time.perf_counter() - start, done.stdout


def measure(backspin: str, seconds: int, folder: Path) -> dict[str, float]:
    compile_c("moves", folder)
    trial = 200_000_000
    laps = int(trial * seconds / run(["./moves", str(trial)], folder, 128 - ABORTED)[0])
    run([backspin, "record", "-o", "run", "--", "./moves", str(laps)], folder, ABORTED)
    replay, _ = run([backspin, "replay", "run"], folder, ABORTED)
    debug = [backspin, "debug", "run", "--batch", "-x", str(HARNESS / "in_gdb.py")]
    _, output = run(debug, folder, 0)
    if "\nfigures " not in output:
        raise RuntimeError(f"gdb gave no figures: {output[-500:]}")
    figures: dict[str, float] = json.loads(output.split("\nfigures ")[1].splitlines()[0])
    figures["to_watchpoint"] /= replay
    return figures


def table(results: dict[int, dict[str, float]]) -> str:
    lines = [
        "| Move | " + "".join(f"{seconds} s | " for seconds in results) + "Ceiling |",
        "|---|" + "--:|" * (len(results) + 1),
    ]
    for key, words, unit, scale, ceiling in ROWS:
        values = [figures[key] * scale for figures in results.values()]
        cells = "".join(f"**{it:.3g}** | " if it > ceiling else f"{it:.3g} | " for it in values)
        lines.append(f"| {words}, in {unit} | {cells}{ceiling} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("seconds", nargs="*", type=positive, default=[10, 100], help="of computing natively")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    args = parser.parse_args()
    results = {}
    backspin = args.backspin or build_backspin()
    for seconds in args.seconds:
        print(f"measuring {seconds} s", file=sys.stderr)
        with scratch_folder() as folder:
            results[seconds] = measure(backspin, seconds, folder)
    print(table(results))
    return 0
