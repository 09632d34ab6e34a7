"""The commands of backspin that several parts run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..runner import Failed, Run, Runner


@dataclass(frozen=True)
class Backspin:
    """In each scratch folder there is room for one guard and one recording."""

    path: str
    runner: Runner

    def record_prefix(self, scratch: Path) -> list[str]:
        return [self.path, "record", "-o", str(recording(scratch)), "--"]

    def guard_prefix(self, scratch: Path, *options: str) -> list[str]:
        return [self.path, "guard", "--dir", str(guard_folder(scratch)), *options, "--"]

    def run(self, scratch: Path, *args: str | Path, extra_seconds: int = 0) -> tuple[Run, str]:
        """A command that must succeed, and its output."""
        with self.runner.start([self.path, *map(str, args)], scratch, "command") as job:
            try:
                run = self.runner.finish(job, extra_seconds)
                run.expect(0)
            except Failed as failure:
                raise Failed(f"`{args[0]}` {failure}") from None
            return run, job.output()

    def status(self, scratch: Path) -> dict[str, Any]:
        """Fails unless all is well, since a guard that isn't recording costs nothing."""
        status = self._json(scratch, "status", "--dir", guard_folder(scratch))
        if not status["running"] or status["suspended"] or status["incidents"]:
            raise Failed(f"the guard is unwell: {json.dumps(status)}")
        return status

    def checkpoints(self, scratch: Path) -> list[dict[str, Any]]:
        return list(self._json(scratch, "info", recording(scratch))["checkpoints"])

    def save(self, scratch: Path) -> float:
        """Its seconds."""
        run, _ = self.run(scratch, "save", "--dir", guard_folder(scratch), "-o", recording(scratch))
        return run.seconds

    def verify(self, scratch: Path, extra_seconds: int = 0) -> tuple[float, str]:
        """Its seconds, and a sentence on what it covered."""
        run, output = self.run(
            scratch, "verify", "--json", recording(scratch), extra_seconds=extra_seconds
        )
        counts = (
            "Processes: {processes}. Checkpoints: {checkpoints}, of which compared: {compared}."
        )
        words = f"`verify` passed in {run.seconds:.1f} s. {counts.format_map(json.loads(output))}"
        return run.seconds, words

    def _json(self, scratch: Path, *args: str | Path) -> dict[str, Any]:
        _, output = self.run(scratch, *args, "--json")
        return dict(json.loads(output.splitlines()[0]))


def recording(scratch: Path) -> Path:
    return scratch / "recording"


def guard_folder(scratch: Path) -> Path:
    return scratch / "guard"
