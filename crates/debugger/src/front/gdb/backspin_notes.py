"""Shows the recording's notes: where a move passes them, and as a tour."""

from __future__ import annotations

import re
import shlex
from typing import Any, NamedTuple

MOMENT = re.compile(r"(\d+):(\d+)(?:\+(\d+))?(?:@([0-9a-f]+)(?:x(\d+))?)?")
# A move that passes more shows only the last.
MAX_IN_PASSING = 20


class Time(NamedTuple):
    """A moment, in the order of its process's history."""

    log: int
    event: int
    ticks: int
    rip: int
    # It rises as the count that a repeated instruction has left falls.
    repeats: int

    @staticmethod
    def of(moment: str) -> Time:
        match = MOMENT.fullmatch(moment)
        assert match is not None
        log, event, ticks, rip, left = match.groups()
        repeats = 2**64 - int(left) if left else 0
        return Time(int(log), int(event), int(ticks or 0), int(rip or "0", 16), repeats)

    def is_at(self, other: Time) -> bool:
        """A moment with no rip is at whichever instruction follows its tick."""
        return self == other or (self[:3] == other[:3] and 0 in (self.rip, other.rip))


class Note(NamedTuple):
    number: int
    moment: str
    time: Time
    # The server has made it unable to drive a terminal.
    text: str
    is_in_this_process: bool


class Tour:
    notes: list[Note] = []  # noqa: RUF012
    # The recording, as the user named it.
    recording = ""
    # The number of the note that the user went to last.
    number = 0
    # Where the user was when notes were last shown, and which were shown as being there.
    time: Time | None = None
    here: list[Note] = []  # noqa: RUF012


def load(told: dict[str, Any], number: int) -> None:
    Tour.recording, Tour.number = told["recording"], number
    for index, (moment, text, is_ours) in enumerate(told["notes"]):
        Tour.notes.append(Note(index + 1, moment, Time.of(moment), text, is_ours))


def show(note: Note) -> None:
    # No line of it can pass for one of gdb's.
    text = note.text.strip("\n").replace("\n", "\n  | ")
    print(f"Note {note.number} of {len(Tour.notes)}, at {note.moment}: {text}")
    if not note.is_in_this_process:
        command = f"backspin debug {shlex.quote(Tour.recording)} --at {note.number}"
        print(f"That is in another process, which `{command}` opens.")


def show_arrival(moment: str) -> None:
    """The user has jumped here, and has passed nothing."""
    time = Tour.time = Time.of(moment)
    Tour.here = [note for note in Tour.notes if note.time.is_at(time)]
    for note in Tour.here:
        show(note)


def show_passed(moment: str) -> None:
    """The user has moved here, through all that lies between."""
    before, now = Tour.time, Time.of(moment)
    if before is None or before == now:
        return
    low, high = sorted((before, now))
    ours = (note for note in Tour.notes if note.is_in_this_process and note not in Tour.here)
    passed = [note for note in ours if low <= note.time <= high and note.time != before]
    passed.sort(key=lambda note: note.time, reverse=now < before)
    Tour.time, Tour.here = now, []
    if len(passed) > MAX_IN_PASSING:
        print(f"This passed {len(passed)} notes. `info notes` lists them all.")
    for note in passed[-MAX_IN_PASSING:]:
        show(note)


def introduce() -> None:
    if len(Tour.notes) == 1:
        print("The recording has 1 note. `info notes` shows it, and `next-note` goes there.")
    elif Tour.notes:
        print(
            f"The recording has {len(Tour.notes)} notes. "
            "`info notes` lists them, and `next-note` walks through them."
        )
