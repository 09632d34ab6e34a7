"""Runs a command where it can reach nothing and leave nothing.

It has no privilege, and namespaces of its own: a network with only loopback, System V objects,
/dev/shm and pids. The first process there is `timeout`, and when that ends the kernel kills all the
others. Below it the `keeper` fixture waits for orphans, so a recording is finished when a run is.
"""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
FURNISH = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
TIMED_OUT = 124


class Stopped(Exception):
    """The sandbox was closed, so the run says nothing about its command."""


@dataclass(frozen=True)
class Run:
    # As a shell would report it. None if the time ran out.
    status: int | None
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return (self.stdout + self.stderr).decode(errors="replace")

    @property
    def last_line(self) -> str:
        return self.text.strip().rpartition("\n")[2][-200:]


def _has_terminal() -> bool:
    try:
        Path("/dev/tty").open().close()
    except OSError:
        return False
    return True


class Sandbox:
    def __init__(self, scratch: Path, programs: Path, timeout: int) -> None:
        """`programs` goes first on the PATH. `timeout` is in seconds, for each run."""
        self.timeout = timeout
        self._scratch = scratch
        self._path = f"{programs}:{SYSTEM_PATH}"
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def new_folder(self) -> Path:
        """An empty folder that commands may write to."""
        folder = Path(tempfile.mkdtemp(prefix="", dir=self._scratch))
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody", "nogroup")
        return folder

    def run(self, command: list[str]) -> Run:
        """Run a command in a new folder, which is then deleted."""
        work = self.new_folder()
        environment = {"PATH": self._path, "HOME": work, "TMPDIR": work, "LANG": "C.UTF-8"}
        start = time.monotonic()
        with self._lock:
            if self._closed:
                raise Stopped
            process = subprocess.Popen(
                [*self._confinement(), *command],
                cwd=work,
                env={name: str(value) for name, value in environment.items()},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # To keep off the terminal. Not always, since a new session escapes `nice`.
                start_new_session=_has_terminal(),
            )
            self._running.add(process)
        stdout, stderr = process.communicate()
        with self._lock:
            self._running.remove(process)
            if self._closed:
                raise Stopped
        late = process.returncode == TIMED_OUT and time.monotonic() - start >= self.timeout
        shutil.rmtree(work, ignore_errors=True)
        return Run(None if late else process.returncode, stdout, stderr)

    def close(self) -> None:
        """End every run, and refuse new ones."""
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()

    def _confinement(self) -> list[str]:
        if os.geteuid() == 0:
            user, demotion = [], ["--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        else:
            user = ["--map-current-user", "--keep-caps"]
            demotion = ["--inh-caps=-all", "--ambient-caps=-all"]
        return [
            *["setpriv", "--pdeathsig=KILL"],
            *["unshare", *user, "--net", "--ipc", "--pid", "--mount-proc", "--kill-child"],
            *["sh", "-c", FURNISH, "sh"],
            *["timeout", "--foreground", str(self.timeout)],
            *["keeper", "/dev/null"],
            *["setpriv", *demotion],
        ]
