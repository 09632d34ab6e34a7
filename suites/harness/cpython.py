"""CPython's own tests, one module a case. No optional resource is on, so none needs a network."""

import math
import re
import subprocess

from .sandbox import Run
from .suite import Case, Suite
from .tools import package_version

REGRTEST = ["/usr/bin/python3", "-m", "test"]
QUICK = {"test_epoll", "test_fcntl", "test_mmap", "test_posix", "test_pty", "test_thread"}


def load() -> Suite:
    listing = subprocess.check_output([*REGRTEST, "--list-tests"], cwd="/", text=True)
    return Suite(
        name="cpython",
        cases=[Case(name, [*REGRTEST, "-v", name], name in QUICK) for name in listing.split()],
        version=package_version("libpython3.11-testsuite"),
        complaint=_complaint,
        target=lambda counted: math.ceil(counted * 98 / 100),
    )


def _complaint(run: Run) -> str | None:
    if run.status == 0:
        # A module that skips itself exits with 0 too.
        return None if re.search(r"^1 test OK\.$", run.text, re.M) else "it ran no test"
    failed = list(dict.fromkeys(re.findall(r"^(?:FAIL|ERROR): (\S+)", run.text, re.M)))
    if not failed:
        return f"status {run.status}: {run.last_line}"
    return ", ".join(failed[:4]) + (f" and {len(failed) - 4} more" if len(failed) > 4 else "")
