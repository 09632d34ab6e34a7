"""Time `history`, `print` and `why`.

`history` crosses a recording of a program that computes for about 10 s, and is compared with its
replay. `print` has a million hits. gdb's `dprintf` has fewer, natively, and its time is scaled up.
`why` looks for the one wrong call of 100 million, and its memory is that of all its processes.

Debian packages: gcc gdb.
"""

import argparse
import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from .cli import positive, program
from .runner import Failed, Run, Runner, scratch_folder
from .tools import build_backspin, compile_c

TIMEOUT = 900
ABORTED = 134
LAPS = 2_500_000_000
HITS, GDB_HITS = 1_000_000, 50_000
# With three calls a number, these make 100 million.
NUMBERS, BROKEN = 1 << 25, 12_345_678
ORACLE = """import json, sys
call = json.load(sys.stdin)
if call["function"] != "sum":
    sys.exit(call["function"] == "main")
start, end = int(call["args"]["from"]), int(call["args"]["to"])
sys.exit(int(call["result"]) != (start + end - 1) * (end - start) // 2)
"""


class Bench:
    def __init__(self, backspin: str, folder: Path, runs: int) -> None:
        self.backspin, self.folder, self.runs = backspin, folder, runs
        self.runner = Runner(folder, TIMEOUT)
        os.environ["BACKSPIN_HOME"] = str(folder / "home")

    def record(self, name: str, status: int, *args: int) -> str:
        """Returns the path of the program, whose recording is then `latest`."""
        path = compile_c(name, self.folder)
        command = [self.backspin, "record", "--", path, *map(str, args)]
        self.runner.command(command, self.folder).expect(status)
        return path

    def once(self, argv: list[str], status: int, mark: str, count: int) -> Run:
        """A run that prints `mark` so many times."""
        with self.runner.start(argv, self.folder) as job:
            run = self.runner.finish(job)
            run.expect(status)
            if (found := job.output().count(mark)) != count:
                raise Failed(f"{argv[1]} printed `{mark}` {found} times, not {count}")
            return run

    def best(self, argv: list[str], status: int, mark: str, count: int) -> float:
        return min(self.once(argv, status, mark, count).seconds for _ in range(self.runs))


def history(bench: Bench) -> Iterator[str]:
    bench.record("moves", ABORTED, LAPS)
    replay = bench.best([bench.backspin, "replay"], ABORTED, "\n", 0)
    one_core = ["/usr/bin/taskset", "-c", str(min(os.sched_getaffinity(0)))]
    for name, prefix, expression, count in [
        ("a global", [], "state", 2),
        ("a word beside a hot one on the heap", [], "state->watched", 3),
        ("the same, on one core", one_core, "state->watched", 3),
    ]:
        command = [*prefix, bench.backspin, "history", "latest", expression]
        seconds = bench.best(command, 0, "\n", count)
        yield f"| `history` of {name}, in replays of {replay:.1f} s | {seconds / replay:.2f} | 2 |"


def printing(bench: Bench) -> Iterator[str]:
    path = bench.record("halves", 0, HITS)
    ours = bench.best([bench.backspin, "print", "latest", "one", "number"], 0, "number = ", HITS)
    script = ["-ex", r'dprintf one,"number = %ld\n",number', "-ex", "run"]
    gdb = ["/usr/bin/gdb", "-nx", "--batch", *script, "--args", path, str(GDB_HITS)]
    theirs = bench.best(gdb, 0, "number = ", GDB_HITS) * HITS / GDB_HITS
    yield f"| `print` at a million hits, in s | {ours:.2f} | 5 |"
    yield f"| gdb's `dprintf` at as many, in s | {theirs:.0f} | |"


def family_megabytes(root: int) -> float:
    """What a process and its descendants take now, with each shared page counted once."""
    total, waiting = 0, [root]
    while waiting:
        folder = Path("/proc") / str(waiting.pop())
        with contextlib.suppress(OSError, IndexError):
            for task in (folder / "task").iterdir():
                waiting += map(int, (task / "children").read_text().split())
            total += int((folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total * 1024 / 1e6


def why(bench: Bench) -> Iterator[str]:
    bench.record("halves", 1, NUMBERS, BROKEN)
    oracle = bench.folder / "oracle.py"
    oracle.write_text(ORACLE)
    command = [bench.backspin, "why", "latest", "--json", "--oracle", f"python3 -S {oracle}"]
    with bench.runner.start(command, bench.folder) as job:
        peak, deadline = 0.0, time.monotonic() + TIMEOUT
        while job.process.poll() is None and time.monotonic() < deadline:
            peak = max(peak, family_megabytes(job.process.pid))
            time.sleep(0.1)
        run = bench.runner.finish(job)
        run.expect(0)
        verdict = json.loads(job.output())
    if verdict["args"] != {"from": str(BROKEN), "to": str(BROKEN + 2)}:
        raise Failed(f"why blamed the wrong call: {verdict}")
    yield f"| `why` among 100 million calls: questions | {verdict['questions']} | About 30 |"
    yield f"| Its memory, in MB | {peak:.0f} | 500 |"
    yield f"| Its time, in s | {run.seconds:.1f} | |"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--runs", type=positive, default=3, help="of each timed command, of which the best counts")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    args = parser.parse_args()
    backspin = args.backspin or build_backspin()
    print("| Figure | Measured | Ceiling |\n|---|--:|--:|")
    for part in history, printing, why:
        with scratch_folder() as folder:
            for line in part(Bench(backspin, folder, args.runs)):
                print(line, flush=True)
    return 0
