"""Time real programs natively, recorded, replayed, and under comparable tools.

  bench/run                         every workload
  bench/run gzip servers --peers    these workloads, without peers

A run counts only if its exit status and standard output are what they should be. The benchmark
exits with 1 if a native run, a recording or a replay fails; a peer's failure is only reported.

Debian packages: gcc make xz-utils pigz sqlite3 lua5.4 python3 nodejs golang-go
default-jdk-headless redis-server nginx-light apache2-utils postgresql, and for peers: valgrind
qemu-user rr.
"""

import argparse
import sys

from .measure import OURS, Plan, measure
from .paths import find_program
from .report import as_json, as_markdown
from .runner import Runner, scratch_folder
from .tools import PEERS, build_backspin
from .workloads import WORKLOADS, Workload


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def program(text: str) -> str:
    if path := find_program(text):
        return path
    raise argparse.ArgumentTypeError(f"{text} is not an executable file")


def parse_arguments() -> argparse.Namespace:
    names = [w.name for w in WORKLOADS] + sorted({w.group for w in WORKLOADS})
    peers = [peer.name for peer in PEERS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    add("--runs", type=positive, default=5, metavar="N", help="rounds (default: %(default)s)")
    add("--peers", nargs="*", choices=peers, default=peers, help="default: all that work here")
    add(
        "--peer-runs",
        type=positive,
        default=2,
        metavar="N",
        help="rounds that include the peers (default: %(default)s)",
    )
    add(
        "--timeout",
        type=positive,
        default=300,
        metavar="S",
        help="seconds for one run (default: %(default)s)",
    )
    add("--json", action="store_true", help="print JSON in place of Markdown")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    return args


def select(names: list[str]) -> list[Workload]:
    return [w for w in WORKLOADS if not names or w.name in names or w.group in names]


def benchmark(args: argparse.Namespace, runner: Runner) -> int:
    backspin = args.backspin or build_backspin()
    wanted = [peer for peer in PEERS if peer.name in args.peers]
    absent = {peer.name: reason for peer in wanted if (reason := peer.obstacle(runner))}
    peers = [peer for peer in wanted if peer.name not in absent]
    plan = Plan(runner, backspin, peers, args.runs, min(args.peer_runs, args.runs))

    results = []
    for workload in select(args.names):
        print(f"measuring {workload.name}", file=sys.stderr)
        results.append(measure(workload, plan))
    print((as_json if args.json else as_markdown)(results, plan, absent))
    return 1 if any(column in result.failures for result in results for column in OURS) else 0


def main() -> int:
    args = parse_arguments()
    with scratch_folder() as scratch:
        return benchmark(args, Runner(scratch, args.timeout))
