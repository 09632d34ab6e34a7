"""The tools that a workload runs under: backspin, and the peers that it is compared with."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from .paths import PROJECT, SOURCES, TARGET, find_program
from .runner import Failed, Runner, scratch_folder


@dataclass(frozen=True)
class Peer:
    name: str
    program: str
    # {out} stands for a fresh path.
    options: tuple[str, ...] = ()
    follows_exec: bool = True

    def prefix(self, out: Path) -> list[str]:
        program = find_program(self.program)
        if program is None:
            raise Failed("it is not installed")
        return [program, *(option.format(out=out) for option in self.options)]

    def obstacle(self, runner: Runner) -> str | None:
        """Why it can't run here at all, as rr can't without hardware counters."""
        with scratch_folder() as scratch:
            try:
                runner.command([*self.prefix(scratch / "out"), "/bin/true"], scratch).expect(0)
            except Failed as failure:
                return str(failure)
        return None


PEERS = [
    Peer("valgrind", "valgrind", ("-q", "--tool=none", "--trace-children=yes")),
    Peer("qemu", "qemu-x86_64", follows_exec=False),
    Peer("rr", "rr", ("record", "-o", "{out}", "--")),
]


def compile_c(name: str, folder: Path) -> str:
    """The path of a program of `src`, built in `folder`."""
    subprocess.run(["gcc", "-g", "-O2", SOURCES / f"{name}.c", "-o", folder / name], check=True)
    return str(folder / name)


def build_backspin() -> str:
    command = ["cargo", "build", "--release", "-p", "backspin", "--target-dir", str(TARGET)]
    subprocess.run(command, cwd=PROJECT, check=True)
    return str(TARGET / "release" / "backspin")
