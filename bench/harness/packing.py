"""Time `pack` on large recordings, and weigh a short python run against bases.

  bench/pack        on recordings of 5 GB, which takes three times that in $TMPDIR
  bench/pack 1      of 1 GB

One recording is all log: random bytes that the program read. The other is all stored files:
programs that are padded with this machine's libraries. Each is copied with `cp` too.

Debian packages: age gcc python3.
"""

import argparse
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

from .cli import positive, program
from .runner import Run, Runner, scratch_folder
from .tools import build_backspin

GB = 10**9
TIMEOUT = 1800
PYTHON = ["/usr/bin/python3", "-c", "import json, random; print(json.dumps(random.random()))"]


class Bench:
    def __init__(self, backspin: str, folder: Path) -> None:
        self.folder, self.backspin = folder, backspin
        self.runner = Runner(folder, TIMEOUT)
        os.environ["BACKSPIN_HOME"] = str(folder / "home")

    def command(self, *argv: str | Path) -> Run:
        os.sync()
        run = self.runner.command(list(map(str, argv)), self.folder)
        run.expect(0)
        return run

    def record(self, name: str, command: list[str]) -> Path:
        self.command(self.backspin, "record", "-o", self.folder / name, "--", *command)
        return self.folder / name

    def pack(self, recording: Path, *flags: str | Path) -> tuple[Run, int]:
        """How packing ran, and the length of the pack, which is deleted."""
        pack = self.folder / "pack"
        run = self.command(self.backspin, "pack", recording, "-o", pack, *flags)
        length = pack.stat().st_size
        pack.unlink()
        return run, length


def reading(_: Path, gigabytes: int) -> list[str]:
    return ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1MB", f"count={gigabytes * 1000}"]


def mapping(folder: Path, gigabytes: int) -> list[str]:
    paths = sorted(Path("/usr/lib").rglob("*.so*"))
    libraries = cycle(path for path in paths if path.is_file() and not path.is_symlink())
    programs = [folder / f"program-{index}" for index in range(gigabytes)]
    for path in programs:
        shutil.copy("/bin/true", path)
        with path.open("ab") as file:
            while file.tell() < GB:
                file.write(next(libraries).read_bytes()[: GB - file.tell()])
    return ["sh", "-ec", "for it; do $it; rm $it; done", "sh", *map(str, programs)]


KINDS: dict[str, Callable[[Path, int], list[str]]] = {"A log": reading, "Stored files": mapping}


def speeds(backspin: str, gigabytes: int) -> Iterator[str]:
    yield "| Recording | GB | Pack, GB | MB/s | Times as long as `cp` | Memory, MB |"
    yield "|---|--:|--:|--:|--:|--:|"
    for kind, prepare in KINDS.items():
        with scratch_folder() as folder:
            bench, key = Bench(backspin, folder), folder / "key"
            recording = bench.record("run", prepare(folder, gigabytes))
            size = sum(path.stat().st_size for path in recording.rglob("*") if path.is_file())
            copy = bench.command("/bin/cp", "-r", "--reflink=never", recording, folder / "copy")
            shutil.rmtree(folder / "copy")
            subprocess.run(["age-keygen", "-o", key], check=True, capture_output=True)
            public = subprocess.check_output(["age-keygen", "-y", key], text=True).strip()
            for name, flags in [(kind, []), (f"{kind}, encrypted", ["--encrypt-to", public])]:
                run, length = bench.pack(recording, *flags)
                yield (
                    f"| {name} | {size / GB:.2f} | {length / GB:.2f} "
                    f"| {size / 1e6 / run.seconds:.0f} | {run.seconds / copy.seconds:.1f} "
                    f"| {run.peak_mb:.0f} |"
                )


def sizes(backspin: str) -> Iterator[str]:
    yield "| A short python run, against | KB | Times smaller |"
    yield "|---|--:|--:|"
    with scratch_folder() as folder:
        bench = Bench(backspin, folder)
        earlier, recording = bench.record("earlier", PYTHON), bench.record("run", PYTHON)
        _, whole = bench.pack(recording)
        yield f"| Nothing | {whole / 1e3:,.0f} | |"
        for name, base in [("`/usr`", Path("/usr")), ("An earlier run", earlier)]:
            _, length = bench.pack(recording, "--base", base)
            yield f"| {name} | {length / 1e3:,.0f} | {whole / length:.0f} |"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("gigabytes", nargs="?", type=positive, default=5, help="of each large recording")
    add("--backspin", type=program, metavar="PATH", help="measure this one, and build nothing")
    args = parser.parse_args()
    backspin = args.backspin or build_backspin()
    for line in [*sizes(backspin), "", *speeds(backspin, args.gigabytes)]:
        print(line)
    return 0
