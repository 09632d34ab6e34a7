"""Measure guards that share a bucket of SeaweedFS, each in a network namespace of its own.

  bench/fleet                  every part, in about 15 minutes
  bench/fleet keeping crowd    these parts

  keeping      how soon after a failure its peers' windows are kept
  throughput   redis and nginx under a guard, with and without a fleet
  crowd        what idle guards ask of the store, and how many keep anything

A figure in bold is over its ceiling. The benchmark exits with 1 if a part gives no figures.

`scripts/setup apache2-utils` installs what it needs.
"""

import argparse
import os
import sys

from ..guarding.cli import Part, benchmark, parse_arguments
from ..tools import build_backspin
from . import crowd, keeping, throughput

PARTS: dict[str, Part] = {
    "keeping": lambda backspin, args: keeping.measure(backspin, args.failures, args.busy_seconds),
    "throughput": lambda backspin, args: throughput.measure(backspin, args.runs),
    "crowd": lambda backspin, args: crowd.measure(backspin, args.guards, args.idle_seconds),
}
NUMBERS = [
    ("--failures", 3, "keeping: of each kind"),
    ("--busy-seconds", 60, "keeping: how long a load lasts before the failure"),
    ("--runs", 60, "throughput: rounds"),
    ("--guards", 50, "crowd: how many"),
    ("--idle-seconds", 30, "crowd: how long requests are counted"),
    ("--timeout", 300, "seconds for one step"),
]
# Set once the benchmark has started itself again in namespaces of its own.
INSIDE = "BACKSPIN_BENCH_INSIDE"


def enter_namespaces(args: argparse.Namespace) -> None:
    if INSIDE not in os.environ:
        again = [sys.executable, *sys.argv, "--backspin", args.backspin or build_backspin()]
        os.execvpe("unshare", ["unshare", "-r", "--net", *again], {**os.environ, INSIDE: "1"})


def main() -> int:
    args = parse_arguments(__doc__, PARTS, NUMBERS)
    enter_namespaces(args)
    return benchmark(PARTS, args)
