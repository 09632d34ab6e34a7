"""Run other people's test suites natively, recorded and replayed, and count what passes.

  suites/run                       all three: cpython, stress-ng and soak
  suites/run stress-ng test_os     one suite, and one case of another
  suites/run --quick               the slice that CI runs

A case counts if it passes natively. It passes if it also passes recorded, and its replay gives the
same output and status. The exit status is 1 if a whole suite misses its target, or if any case
fails that was picked by name or by --quick.

Native passes and the output of failures are kept in target/suites.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from . import cpython, soak, stress_ng, tools
from .sandbox import Sandbox
from .suite import Case, Suite
from .trial import Kind, Trial, Verdict


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a suite, a module or a stressor")
    add("--quick", action="store_true", help="run a slice of under a minute")
    add("--backspin", type=Path, metavar="PATH", help="test this one, and don't build another")
    add("--keep", action="store_true", help="keep the recordings of failures")
    for option, default, unit, meaning in [
        ("--jobs", len(os.sched_getaffinity(0)), "N", "cases at once"),
        ("--rounds", soak.ROUNDS, "N", "rounds of the soak"),
        ("--timeout", 900, "S", "seconds for one run"),
    ]:
        add(option, type=positive, default=default, metavar=unit, help=f"{meaning} ({default})")
    return parser


def select(suite: Suite, args: argparse.Namespace) -> list[Case]:
    whole = not args.names or suite.name in args.names
    return [
        case
        for case in suite.cases
        if case.name in args.names or (whole and (case.quick or not args.quick))
    ]


def run_trials(trials: list[Trial], sandbox: Sandbox, jobs: int) -> dict[str, Verdict]:
    """Print each verdict as it comes, and return them all by name."""

    def timed(trial: Trial) -> tuple[Trial, Verdict, float]:
        start = time.monotonic()
        return trial, trial.run(), time.monotonic() - start

    verdicts = {}
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(timed, trial) for trial in trials]):
                trial, verdict, seconds = future.result()
                verdicts[trial.case.name] = verdict
                progress = f"{trial.suite.name} {len(verdicts)}/{len(trials)}"
                print(f"{progress} {trial.case.name} ({seconds:.1f} s) {verdict}", flush=True)
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            sandbox.close()
            raise
    return verdicts


def summarise(suite: Suite, verdicts: dict[str, Verdict]) -> bool:
    """Print the counts and the failures, and return whether enough passed."""
    kinds = [verdict.kind for verdict in verdicts.values()]
    passed, counted = kinds.count(Kind.PASSED), len(kinds) - kinds.count(Kind.NATIVE_FAILURE)
    needed = max(1, suite.target(counted)) if len(kinds) == len(suite.cases) else len(kinds)
    print(
        f"\n{suite.name}: {passed} passed, of {counted} that pass natively, of {len(kinds)} run."
        f" {needed} must pass."
    )
    for kind in Kind:
        for name, verdict in sorted(verdicts.items()):
            if verdict.kind == kind != Kind.PASSED:
                print(f"  {name}: {verdict}")
    return passed >= needed


def run_suites(suites: list[Suite], args: argparse.Namespace, scratch: Path) -> bool:
    scratch.chmod(0o755)
    tools.stock(scratch / "bin", args.backspin or tools.build_backspin())
    sandbox = Sandbox(scratch, scratch / "bin", args.timeout)
    # Otherwise a machine that forbids namespaces would show as a native failure of every case.
    if (probe := sandbox.run(["true"])).status != 0:
        raise OSError(f"can't make namespaces: {probe.last_line}\n  hint: run this as root")

    results = []
    for suite in suites:
        if trials := [Trial(suite, case, sandbox, args.keep) for case in select(suite, args)]:
            with suite.setting():
                results.append((suite, run_trials(trials, sandbox, args.jobs)))
    enough = [summarise(suite, verdicts) for suite, verdicts in results]
    return all(enough)


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        tools.install_packages()
        suites = [cpython.load(), stress_ng.load(), soak.load(args.rounds)]
        known = {item.name for item in suites} | {c.name for suite in suites for c in suite.cases}
        if unknown := set(args.names) - known:
            parser.error(f"no such suite or case: {', '.join(sorted(unknown))}")
        with tempfile.TemporaryDirectory(prefix="backspin-suites-") as scratch:
            return 0 if run_suites(suites, args, Path(scratch)) else 1
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"suites: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
