"""Where the suites find and keep things."""

import os
from pathlib import Path

SUITES = Path(__file__).resolve().parent.parent
PROJECT = SUITES.parent
PROGRAMS = PROJECT / "tests" / "programs"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or PROJECT / "target").resolve()
NATIVE_PASSES = TARGET / "suites" / "native"
FAILURES = TARGET / "suites" / "failures"
