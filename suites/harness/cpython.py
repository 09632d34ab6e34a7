"""CPython's own tests, one module a case. No optional resource is on, so none needs a network."""

import math
import re
import subprocess

from .sandbox import Run
from .suite import Case, Suite
from .tools import package_version

REGRTEST = ["/usr/bin/python3", "-m", "test"]
QUICK = {"test_epoll", "test_fcntl", "test_mmap", "test_posix", "test_pty", "test_thread"}
# Tests that fail natively, and would keep a whole module from counting.
IGNORED = {
    "test_socket": "*UDPLITE*",  # Not every kernel has the protocol.
    "test_ssl": "test_dh_params",  # OpenSSL 3 finds no cipher that it asks for.
}


def load() -> Suite:
    listing = subprocess.check_output([*REGRTEST, "--list-tests"], cwd="/", text=True)
    return Suite(
        name="cpython",
        cases=[_case(name) for name in listing.split()],
        version=package_version("libpython3.11-testsuite"),
        complaint=_complaint,
        target=lambda counted: math.ceil(counted * 98 / 100),
    )


def _case(name: str) -> Case:
    ignore = ["--ignore", IGNORED[name]] if name in IGNORED else []
    return Case(name, [*REGRTEST, "-v", *ignore, name], name in QUICK)


def _complaint(run: Run) -> str | None:
    if run.status == 0:
        # A module that skips itself exits with 0 too.
        return None if re.search(r"^1 test OK\.$", run.text, re.M) else "it ran no test"
    failed = list(dict.fromkeys(re.findall(r"^(?:FAIL|ERROR): (\S+)", run.text, re.M)))
    if not failed:
        return f"status {run.status}: {run.last_line}"
    return ", ".join(failed[:4]) + (f" and {len(failed) - 4} more" if len(failed) > 4 else "")
