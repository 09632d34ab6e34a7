"""Takes one case through its native run, its recording and its replay."""

import hashlib
import platform
import re
import shutil
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest
from pathlib import Path

from .paths import FAILURES, NATIVE_PASSES
from .sandbox import Run, Sandbox
from .suite import Case, Suite

# One of backspin's own messages: its first line, and the indented ones after it.
MESSAGE = re.compile(rb"^backspin:.*\n(?:  .*\n)*", re.M)


class Kind(Enum):
    PASSED = "passed"
    NATIVE_FAILURE = "native failure"
    RECORDED_FAILURE = "recorded failure"
    DIVERGENCE = "divergence"
    TIME_OUT = "time-out"


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    cause: str = ""

    def __str__(self) -> str:
        return f"{self.kind.value}: {self.cause}" if self.cause else self.kind.value


@dataclass(frozen=True)
class Trial:
    suite: Suite
    case: Case
    sandbox: Sandbox
    keep_recording: bool

    def run(self) -> Verdict:
        if complaint := self._native_complaint():
            return Verdict(Kind.NATIVE_FAILURE, complaint)
        shutil.rmtree(self._evidence, ignore_errors=True)
        folder = self.sandbox.new_folder()
        recording = folder / "recording"
        verdict = self._record_and_replay(recording)
        if self.keep_recording and verdict.kind != Kind.PASSED and recording.exists():
            shutil.move(recording, self._evidence)
        shutil.rmtree(folder)
        return verdict

    def _native_complaint(self) -> str | None:
        """Only a pass is remembered, since a busy machine can cause a failure."""
        key = repr((self.suite.version, platform.release(), self.case.command))
        passed = NATIVE_PASSES / hashlib.sha256(key.encode()).hexdigest()
        if passed.exists():
            return None
        native = self.sandbox.run(self.case.command)
        if complaint := self._lateness(native) or self.suite.complaint(native):
            self._save(native=native)
            return complaint
        NATIVE_PASSES.mkdir(parents=True, exist_ok=True)
        passed.touch()
        return None

    def _record_and_replay(self, recording: Path) -> Verdict:
        record = ["backspin", "record", "-o", str(recording), "--", *self.case.command]
        recorded = self.sandbox.run(record)
        if complaint := self._lateness(recorded) or self.suite.complaint(recorded):
            self._save(recorded=recorded)
            if recorded.status is None:
                return Verdict(Kind.TIME_OUT, f"recorded, {complaint}")
            return Verdict(Kind.RECORDED_FAILURE, complaint)

        replayed = self.sandbox.run(["backspin", "replay", str(recording)])
        if complaint := self._lateness(replayed) or _difference(recorded, replayed):
            self._save(recorded=recorded, replayed=replayed)
            if replayed.status is None:
                return Verdict(Kind.TIME_OUT, f"replayed, {complaint}")
            return Verdict(Kind.DIVERGENCE, complaint)
        return Verdict(Kind.PASSED)

    def _lateness(self, run: Run) -> str | None:
        if run.status is not None:
            return None
        return f"still running after {self.sandbox.timeout} s: {run.last_line}"

    @property
    def _evidence(self) -> Path:
        return FAILURES / self.suite.name / self.case.name

    def _save(self, **runs: Run) -> None:
        self._evidence.mkdir(parents=True, exist_ok=True)
        for name, run in runs.items():
            (self._evidence / f"{name}.stdout").write_bytes(run.stdout)
            (self._evidence / f"{name}.stderr").write_bytes(run.stderr)


def _difference(recorded: Run, replayed: Run) -> str | None:
    if replayed.status != recorded.status:
        said = b" ".join(b"".join(MESSAGE.findall(replayed.stderr)).split()).partition(b" hint:")[0]
        return said.decode(errors="replace")[:300] or f"status {replayed.status}"
    streams = {
        "output": (recorded.stdout, replayed.stdout),
        "error": (MESSAGE.sub(b"", recorded.stderr), MESSAGE.sub(b"", replayed.stderr)),
    }
    for name, (before, after) in streams.items():
        pairs = zip_longest(before.split(b"\n"), after.split(b"\n"))
        for number, (line, again) in enumerate(pairs, 1):
            if line != again:
                return f"standard {name} differs at line {number}"
    return None
