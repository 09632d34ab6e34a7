"""A PostgreSQL cluster for pgbench. It keeps the default settings, so commits wait for the disk."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .paths import INPUTS, find_program

TEMPLATE = INPUTS / "cluster"
# The server refuses to run as root.
DEMOTE = "setpriv --reuid=nobody --regid=nogroup --clear-groups" if os.geteuid() == 0 else ""
# One branch for each client, or they would mostly wait for each other's row locks.
SCALE = 4


def make_cluster() -> None:
    # Not made in place, since the build folder may be closed to the server's user.
    with tempfile.TemporaryDirectory(prefix="backspin-bench-") as folder:

        def run(name: str, *args: str) -> None:
            command = [*DEMOTE.split(), find_program(name) or name, *args]
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        _hand_over(Path(folder))
        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "data")
        run("pg_ctl", "start", "-D", "data", "-o", f"-h '' -k {folder}")
        try:
            run("pgbench", "-iq", f"--scale={SCALE}", "-h", folder, "-U", "postgres", "postgres")
        finally:
            run("pg_ctl", "stop", "-D", "data")
        shutil.copytree(Path(folder, "data"), TEMPLATE, dirs_exist_ok=True)


def stage_cluster(scratch: Path, _port: int) -> None:
    """Give a run a fresh copy, already on disk so that its first commit doesn't pay for that."""
    data = scratch / "data"
    shutil.rmtree(data, ignore_errors=True)
    shutil.copytree(TEMPLATE, data)
    _hand_over(data)
    subprocess.run(["sync", "--file-system", data], check=True)


def _hand_over(folder: Path) -> None:
    if DEMOTE:
        subprocess.run(["chown", "-R", "nobody:nogroup", folder], check=True)
