"""Measure what checkpoints and `backspin guard` cost.

  bench/guard                      every part, in about 45 minutes
  bench/guard throughput heap      these parts

  throughput   redis and nginx natively, under `record` and under `guard`
  heap         the pauses and checkpoints of a program with a 1 GiB heap
  soak         disk, memory and descriptors beside thousands of short children
  long         `debug` and `verify` on a long recording

A figure in bold is over its ceiling. The benchmark exits with 1 if a part gives no figures.

Debian packages: gcc gdb redis-server nginx-light apache2-utils.
"""

import argparse
import sys
from collections.abc import Callable

from ..cli import positive, program
from ..report import machine
from ..runner import Failed, Runner, scratch_folder
from ..tools import build_backspin
from . import heap, long, soak, throughput
from .backspin import Backspin

Part = Callable[[Backspin, argparse.Namespace], str]
PARTS: dict[str, Part] = {
    "throughput": lambda backspin, args: throughput.measure(backspin, args.runs, args.load_seconds),
    "heap": lambda backspin, args: heap.measure(backspin, args.heap_mib, args.changes),
    "soak": lambda backspin, args: soak.measure(backspin, args.soak_seconds),
    "long": lambda backspin, args: long.measure(backspin, args.long_seconds),
}
# Each one's flag, default and help.
NUMBERS = [
    ("--runs", 3, "throughput: rounds"),
    ("--load-seconds", 10, "throughput: the least length of a run"),
    ("--heap-mib", 1024, "heap: its size"),
    ("--changes", 5, "heap: how many times a hundredth of it changes"),
    ("--soak-seconds", 1200, "soak: its length"),
    ("--long-seconds", 600, "long: the recording's length"),
    ("--timeout", 300, "seconds for one step, beyond what its length calls for"),
]


def parse_arguments(
    description: str | None, parts: dict[str, Part], numbers: list[tuple[str, int, str]]
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(parts)}")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    for flag, default, words in numbers:
        add(flag, type=positive, default=default, metavar="N", help=f"{words} (default: {default})")
    args = parser.parse_args()
    if unknown := set(args.names) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    return args


def benchmark(parts: dict[str, Part], args: argparse.Namespace) -> int:
    path, status = args.backspin or build_backspin(), 0
    print(f"{machine()}.", flush=True)
    for name in args.names or parts:
        print(f"measuring {name}", file=sys.stderr)
        try:
            with scratch_folder() as scratch:
                report = parts[name](Backspin(path, Runner(scratch, args.timeout)), args)
        except (Failed, OSError) as failure:
            report, status = f"No figures: {failure}", 1
        print(f"\n## {name}\n\n{report}", flush=True)
    return status


def main() -> int:
    args = parse_arguments(__doc__, PARTS, NUMBERS)
    if args.soak_seconds < soak.LEAST_SECONDS:
        raise Failed(f"--soak-seconds must be at least {soak.LEAST_SECONDS}")
    return benchmark(PARTS, args)
