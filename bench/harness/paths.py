"""Where the benchmark finds and keeps things."""

import os
import shutil
from pathlib import Path

HARNESS = Path(__file__).resolve().parent
SOURCES = HARNESS.parent / "src"
PROJECT = HARNESS.parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or PROJECT / "target").resolve()
# Inputs are kept between runs. Raise the number when a generator or its source changes.
INPUTS = TARGET / "bench-inputs-1"


def find_program(name: str) -> str | None:
    """An absolute path. Debian keeps nginx and PostgreSQL off an ordinary user's PATH."""
    others = ["/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join(map(str, [*os.get_exec_path(), *others])))
    return str(Path(found).absolute()) if found else None
