"""Count the schedules that each strategy needs to find the bugs in tests/inputs/bugs.

  bench/explore                                           every program and strategy
  bench/explore peterson aba_stack --strategies auto pct  these only
  bench/explore --limit 1000 --seeds 1                    a quick look

Each program has one bug, and a corrected twin. The benchmark exits with 1 if `auto` misses a bug
with any seed, reports another kind than the program's `// finds:` line, or flags a twin.

Debian packages: gcc g++ golang-go. It also needs rustc.
"""

import argparse
import json
import math
import os
import re
import select
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .cli import positive, program
from .paths import PROJECT
from .report import cores, figure, machine, table
from .runner import scratch_folder
from .tools import build_backspin

CORPUS = PROJECT / "tests" / "inputs" / "bugs"
AUTO = "auto"
STRATEGIES = [AUTO, "chess", "random", "pct", "pos", "surw", "reverse"]
C_OPTIONS = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
# By suffix: the command that builds a program, and the options that choose its twin.
COMPILERS = {
    ".c": (["gcc", *C_OPTIONS], ["-DFIXED"]),
    ".cc": (["g++", *C_OPTIONS], ["-DFIXED"]),
    ".rs": (["rustc", "--edition=2024", "-O", "-g", "-Dwarnings"], ["--cfg", "fixed"]),
    ".go": (["go", "build"], ["-ldflags", "-X main.fixed=yes"]),
}
HANG_SECONDS = 2
# The program whose twin the rates are measured on.
SMALL = CORPUS / "check_then_act.c"

LEGEND = f"""\
A strategy's figure is the number of schedules to the first failure, and Plain is the number of
ordinary runs to it; "-" is a miss. A plain run fails if it exits with other than 0 or lasts over
{HANG_SECONDS} s, so a use after free can pass unseen. Preemptions are those of auto's shrunk
schedule, and Seconds is its wall time, with shrinking and recording. Twin is what auto finds in the
corrected program, with one seed."""


@dataclass(frozen=True)
class Search:
    found: bool
    kind: str | None
    schedules: int
    preemptions: int | None
    searching_seconds: float
    wall_seconds: float


@dataclass(frozen=True)
class Explorer:
    backspin: str
    limit: int

    def search(self, binary: Path, strategy: str, seed: int = 1) -> Search:
        with scratch_folder() as folder:
            command = [self.backspin, "explore", "--json", "--strategy", strategy]
            command += ["--seed", str(seed), "--schedules", str(self.limit), "--time", "10min"]
            command += ["-o", str(folder / "rec"), "--", f"./{binary.name}"]
            start = time.perf_counter()
            done = subprocess.run(
                command, cwd=binary.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            seconds = time.perf_counter() - start
        what = f"{strategy} with seed {seed} on {binary.name}"
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{what} exited with {done.returncode}: {done.stderr[-500:]}")
        try:
            said = json.loads(done.stdout)
            return Search(
                found=said["found"],
                kind=said["kind"],
                schedules=said["schedules"],
                preemptions=said["preemptions"],
                searching_seconds=said["seconds"],
                wall_seconds=seconds,
            )
        except (ValueError, KeyError) as error:
            raise RuntimeError(f"{what} gave no figures: {done.stdout[-500:]}") from error


@dataclass(frozen=True)
class Result:
    name: str
    kind: str
    # By strategy, one for each seed.
    searches: dict[str, list[Search]]
    plain_runs: int | None
    # None if auto was not asked for.
    twin: Search | None

    def schedules(self, strategy: str) -> float | None:
        return median([it.schedules if it.found else None for it in self.searches[strategy]])

    def faults(self) -> list[str]:
        faults = []
        for seed, search in enumerate(self.searches.get(AUTO, []), 1):
            if not search.found:
                faults.append(f"auto missed the bug with seed {seed}")
            elif search.kind != self.kind:
                faults.append(f"auto reported {search.kind}, not {self.kind}, with seed {seed}")
        if self.twin and self.twin.found:
            faults.append(f"auto reported {self.twin.kind} in the twin")
        return faults


def median(values: list[float | None]) -> float | None:
    """None is a miss, which ranks above every figure. A tie goes to the worse."""
    middle = statistics.median_high([math.inf if it is None else it for it in values] or [math.inf])
    return None if middle == math.inf else middle


def expected_kind(source: Path) -> str:
    if directive := re.search(r"^// finds: (\S+)$", source.read_text(), re.MULTILINE):
        return directive[1]
    raise RuntimeError(f"{source} has no `// finds: KIND` line")


def build(source: Path, folder: Path, *, fixed: bool) -> Path:
    command, for_twin = COMPILERS[source.suffix]
    binary = folder / (f"{source.stem}_fixed" if fixed else source.stem)
    options = for_twin if fixed else []
    subprocess.run([*command, *options, "-o", binary, source], cwd=folder, check=True)
    return binary


def passes(binary: Path) -> bool:
    null = subprocess.DEVNULL
    with subprocess.Popen([binary], cwd=binary.parent, stdout=null, stderr=null) as process:
        # A wait with a timeout would poll, and its sleeps are longer than these programs.
        ended = os.pidfd_open(process.pid)
        try:
            select.select([ended], [], [], HANG_SECONDS)
        finally:
            os.close(ended)
            process.kill()
    return process.returncode == 0


def runs_to_failure(binary: Path, limit: int) -> int | None:
    return next((run for run in range(1, limit + 1) if not passes(binary)), None)


def plain_rate(twin: Path, runs: int) -> float:
    """Runs a second, on all cores."""
    with ThreadPoolExecutor(cores()) as pool:
        start = time.perf_counter()
        if not all(pool.map(passes, [twin] * runs)):
            raise RuntimeError(f"{twin.name} failed in a plain run")
        return runs / (time.perf_counter() - start)


def measure(source: Path, explorer: Explorer, strategies: list[str], seeds: int) -> Result:
    kind = expected_kind(source)
    with scratch_folder() as folder:
        buggy, twin = build(source, folder, fixed=False), build(source, folder, fixed=True)
        searches = {
            strategy: [explorer.search(buggy, strategy, seed) for seed in range(1, seeds + 1)]
            for strategy in strategies
        }
        plain_runs = runs_to_failure(buggy, explorer.limit)
        in_twin = explorer.search(twin, AUTO) if AUTO in strategies else None
    return Result(source.name, kind, searches, plain_runs, in_twin)


def rates(explorer: Explorer) -> str:
    with scratch_folder() as folder:
        twin = build(SMALL, folder, fixed=True)
        search = explorer.search(twin, "random")
        if search.found:
            raise RuntimeError(f"random reported {search.kind} in {twin.name}")
        plain = plain_rate(twin, explorer.limit)
    searched = search.schedules / search.searching_seconds
    return (
        f"On the twin of {SMALL.name}, random tries {searched:,.0f} schedules a second.\n"
        f"Plain runs on all cores go at {plain:,.0f} a second."
    )


def row(result: Result) -> list[str]:
    finds = [search for search in result.searches.get(AUTO, []) if search.found]
    cells = [result.name, result.kind]
    cells += [figure(result.schedules(strategy), ",.0f") for strategy in result.searches]
    cells.append(figure(result.plain_runs, ",.0f"))
    if result.twin:
        cells.append(figure(median([search.preemptions for search in finds]), ".0f"))
        cells.append(figure(median([search.wall_seconds for search in finds]), ".2f"))
        cells.append(f"**{result.twin.kind}**" if result.twin.found else "nothing")
    return cells


def results_table(results: list[Result], strategies: list[str]) -> str:
    heading = ["Program", "Kind", *strategies, "Plain"]
    found = [sum(it.schedules(name) is not None for it in results) for name in strategies]
    found.append(sum(it.plain_runs is not None for it in results))
    totals = [f"Found, of {len(results)}", "", *map(str, found)]
    if AUTO in strategies:
        heading += ["Preemptions", "Seconds", "Twin"]
        totals += ["", "", str(sum(it.twin.found for it in results if it.twin))]
    return table([heading, *map(row, results), totals])


def parse_arguments(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    add("--strategies", nargs="+", choices=STRATEGIES, default=STRATEGIES, help="default: all")
    add("--seeds", type=positive, default=3, metavar="N", help="default: %(default)s")
    add(
        "--limit",
        type=positive,
        default=10_000,
        metavar="N",
        help="of schedules in a search, and of plain runs (default: %(default)s)",
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    return args


def main() -> int:
    sources = {path.stem: path for path in sorted(CORPUS.iterdir()) if path.suffix in COMPILERS}
    args = parse_arguments(list(sources))
    strategies = [name for name in STRATEGIES if name in args.strategies]
    results = []
    explorer = Explorer(args.backspin or build_backspin(), args.limit)
    for name in args.names or sources:
        print(f"measuring {name}", file=sys.stderr)
        results.append(measure(sources[name], explorer, strategies, args.seeds))
    print(results_table(results, strategies), end="\n\n", flush=True)
    print(rates(explorer), end="\n\n")
    print(f"{machine()}. Limit: {args.limit:,}. Searches are medians; seeds: {args.seeds}.\n")
    print(LEGEND)
    faults = [f"{result.name}: {fault}" for result in results for fault in result.faults()]
    for fault in faults:
        print(f"bench: {fault}", file=sys.stderr)
    return 1 if faults else 0
