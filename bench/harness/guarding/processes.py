"""Keeps track of the benchmark's descendants. A supervisor leaves its job's process group."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ..runner import Failed, scratch_folder

PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 10


@contextlib.contextmanager
def workplace() -> Iterator[Path]:
    """A scratch folder. No process outlives it."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "can't inherit orphans")
    with scratch_folder() as scratch:
        try:
            yield scratch
        finally:
            reap()


def reap() -> None:
    """Wait for every orphan, and kill those that stay. No job may be running."""
    if _await_children(kill=False):
        return
    print(f"bench: killing what was left: processes {descendants(os.getpid())}", file=sys.stderr)
    if not _await_children(kill=True):
        raise Failed(f"processes {descendants(os.getpid())} outlived SIGKILL")


def _await_children(kill: bool) -> bool:
    end = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < end:
        # Only children are killed: their ids can't be reused until they are waited for.
        for pid in children(os.getpid()) if kill else []:
            os.kill(pid, signal.SIGKILL)
        try:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                time.sleep(0.02)
        except ChildProcessError:
            return True
    return False


def children(pid: int) -> list[int]:
    return [child for child, parent in _parents().items() if parent == pid]


def descendants(pid: int) -> list[int]:
    parents, found = _parents(), [pid]
    for ancestor in found:
        found.extend(child for child, parent in parents.items() if parent == ancestor)
    return found[1:]


def _parents() -> dict[int, int]:
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            parents[int(folder.name)] = int(
                (folder / "stat").read_bytes().split(b")")[-1].split()[1]
            )
    return parents


def name(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))
