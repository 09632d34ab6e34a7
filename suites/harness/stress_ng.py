"""`stress-ng --verify`, one stressor a case, as `stressors.txt` lists them."""

import re

from .paths import SUITES
from .sandbox import Run
from .suite import Case, Suite
from .tools import package_version

QUICK = {"context", "fcntl", "fork", "mprotect", "pipe", "sigsegv", "timerfd", "udp"}
TARGET = 60


def load() -> Suite:
    lines = (SUITES / "stressors.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return Suite(
        name="stress-ng",
        cases=[_case(*row) for row in rows],
        version=package_version("stress-ng"),
        complaint=_complaint,
        target=lambda _: TARGET,
    )


def _case(name: str, operations: str, *options: str) -> Case:
    command = ["stress-ng", "--verify", "--metrics-brief", "--timeout=2"]
    command += [f"--{name}=1", f"--{name}-ops={operations}", *options]
    return Case(name, command, name in QUICK)


def _complaint(run: Run) -> str | None:
    if problem := re.search(r"^stress-ng: (?:fail|error): +\[\d+\] (.*)", run.text, re.M):
        return problem[1]
    if run.status != 0:
        return f"status {run.status}: {run.last_line}"
    # A stressor that finds a call missing, or whose worker dies, can end well with nothing done.
    if not re.search(r"^stress-ng: \w+: +\[\d+\] \S+ +[1-9]\d* +\d+\.\d\d ", run.text, re.M):
        return "it completed no operation"
    return None
