"""Time the page of `view` on a recording of a million events, in headless Chromium.

A delay is from the start of the command, with the browser already open. Frames are timed while
each has a turn of the wheel or a scroll before it; at 60 a second they are 16.7 ms apart.

It needs what `scripts/setup` installs.
"""

import argparse
import json
import os
import subprocess
from collections.abc import Iterator
from statistics import median, quantiles

from .cli import positive, program
from .paths import PROJECT
from .runner import scratch_folder
from .tools import build_backspin, compile_c

DRIVER = PROJECT / "crates/view/page/tests/benchmark.js"
TIMEOUT = 300
DELAYS = {
    "first": "The first picture",
    "stack": "The stack and the source",
    "whole": "All lanes",
    "output": "All output",
}
FRAMES = {"zoom": "Zooming", "pan": "Panning", "scroll": "Scrolling the output"}


def measure(backspin: str, count: int) -> Iterator[str]:
    with scratch_folder() as folder:
        os.environ["BACKSPIN_HOME"] = str(folder / "home")
        record = [backspin, "record", "--", compile_c("events", folder)]
        subprocess.run(record, stdout=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
        drive = ["node", str(DRIVER), backspin, "latest"]
        runs = [json.loads(subprocess.check_output(drive, timeout=TIMEOUT)) for _ in range(count)]
    yield from [
        runs[0]["facts"],
        "",
        "| Until the page shows | Median ms | Worst |",
        "|---|--:|--:|",
    ]
    for key, name in DELAYS.items():
        delays = [run["delays"][key] for run in runs]
        yield f"| {name} | {median(delays):.0f} | {max(delays)} |"
    yield from ["", "| Between frames | Median ms | 99th percentile | Worst |", "|---|--:|--:|--:|"]
    for key, name in FRAMES.items():
        gaps = [gap for run in runs for gap in run["frames"][key]]
        high = quantiles(gaps, n=100, method="inclusive")[98]
        yield f"| {name} | {median(gaps):.1f} | {high:.1f} | {max(gaps):.1f} |"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--runs", type=positive, default=3, help="how often to open the page")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    args = parser.parse_args()
    for line in measure(args.backspin or build_backspin(), args.runs):
        print(line)
    return 0
