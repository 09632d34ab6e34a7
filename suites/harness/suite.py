"""What the runner needs to know of a suite."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from .sandbox import Run


@dataclass(frozen=True)
class Case:
    name: str
    command: list[str]
    # Whether it is in the slice that CI runs.
    quick: bool


@dataclass(frozen=True)
class Suite:
    name: str
    cases: list[Case]
    # Changes whenever a native result could.
    version: str
    # Says what is wrong with a run that ended in time, if anything is.
    complaint: Callable[[Run], str | None]
    # Given the number of cases that pass natively, how many must pass in a run of the whole suite.
    target: Callable[[int], int]
    # Entered while the cases run.
    setting: Callable[[], AbstractContextManager[None]] = nullcontext
