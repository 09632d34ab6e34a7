"""Talks to the server, makes moves, and remembers where the user has been."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import gdb
from backspin_notes import show_passed

NOT_CONNECTED = "gdb has let go of the program. Quit, and start backspin again."


class Place(NamedTuple):
    moment: str
    thread: int


class Session:
    """Where the user has been."""

    here: Place | None = None
    # What is special here: a signal's name, "panic", "end", "interrupted" or nothing.
    why = ""
    # Where each move began, the latest last.
    trail: list[Place] = []  # noqa: RUF012
    checkpoints: dict[int, tuple[Place, str]] = {}  # noqa: RUF012
    last_checkpoint = 0
    # Set while one of our commands makes several moves.
    is_busy = False
    # The function whose lines the server has.
    function: tuple[int, int] | None = None


def ask(request: str) -> str:
    connection = gdb.selected_inferior().connection
    if not isinstance(connection, gdb.RemoteTargetConnection):
        raise gdb.GdbError(NOT_CONNECTED)
    reply = connection.send_packet("qBackspin:" + request.encode().hex())
    text = bytes.fromhex(reply[1:].decode()).decode()
    if not reply.startswith(b"K"):
        raise gdb.GdbError(text)
    return text


def quietly(command: str) -> str:
    return gdb.execute(command, to_string=True)


def thread_id() -> int:
    thread = gdb.selected_thread()
    if thread is None:
        raise gdb.GdbError(NOT_CONNECTED)
    return thread.ptid[1]


def select_thread(wanted: int) -> None:
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == wanted:
            thread.switch()


def look_around() -> Place:
    moment, thread, Session.why = ask("stopped").split(" ", 2)
    return Place(moment, int(thread))


def note_move(_: object = None) -> None:
    """Lengthens the trail and shows the notes on the way, if the user is somewhere new."""
    if Session.is_busy:
        return
    with contextlib.suppress(gdb.GdbError, gdb.error):
        before, Session.here = Session.here, look_around()
        if before is not None and before.moment != Session.here.moment:
            Session.trail.append(before)
        show_passed(Session.here.moment)


@contextlib.contextmanager
def one_move() -> Iterator[None]:
    """Keeps the stops of a command that makes several out of the trail."""
    was_busy, Session.is_busy = Session.is_busy, True
    try:
        yield
    finally:
        Session.is_busy = was_busy


def show_place() -> None:
    if Session.why == "panic":
        frame: gdb.Frame | None = gdb.newest_frame()
        while frame is not None and not is_users(frame):
            frame = frame.older()
        (frame or gdb.newest_frame()).select()
    what = {"panic": ", where the panic began", "end": "", "interrupted": "", "": ""}
    print(f"Moment {look_around().moment}{what.get(Session.why, ', at ' + Session.why)}.")
    gdb.execute("frame")
    try:
        gdb.selected_inferior().read_memory(gdb.newest_frame().pc(), 1)
    except gdb.MemoryError:
        print("There is no code here. `reverse-stepi` goes back to the jump.")


def is_users(frame: gdb.Frame) -> bool:
    symtab, name = frame.find_sal().symtab, (frame.name() or "").lstrip("<")
    is_rusts = name.startswith(("std::", "core::", "alloc::", "__rustc::", "rust_"))
    return symtab is not None and not is_rusts and not symtab.filename.startswith("/rustc/")


def jump(moment: str, thread: int | None = None) -> None:
    """Moves the server, and makes gdb forget all that it knew of where it was."""
    said = ask("goto " + moment)
    # Enabling the watchpoints again also has their values read anew.
    with past_breakpoints():
        if said == "exec":
            quietly("tcatch exec")
            run("continue")
        else:
            print(said, end="")
        quietly("maintenance flush register-cache")
        quietly("maintenance flush dcache")
        select_thread(thread or look_around().thread)
        if ask("is-loaded") == "true":
            quietly("sharedlibrary")
        ask("stay")
        run("stepi")


def leave_copy() -> None:
    """Returns to history, if the user has set a variable or called a function."""
    if ask("has-copy") == "true":
        level, is_diverted = gdb.selected_frame().level(), ask("is-diverted") == "true"
        jump(look_around().moment, thread_id())
        if not is_diverted:
            quietly(f"select-frame level {level}")


def run(command: str) -> None:
    """Carries out a move, with none of gdb's words about it."""
    with gdb.with_parameter("suppress-cli-notifications", True), gdb.with_parameter(
        "exec-direction", "forward"
    ):
        quietly(command)


@contextlib.contextmanager
def past_breakpoints() -> Iterator[None]:
    """Disables the user's breakpoints for a while."""
    enabled = [point for point in gdb.breakpoints() if point.enabled and point.visible]
    numbers = [point.number for point in enabled]
    for point in enabled:
        point.enabled = False
    try:
        yield
    finally:
        for point, number in zip(enabled, numbers):
            if point.is_valid():
                point.enabled = True
            if not point.is_valid():
                print(f"Watchpoint {number} is deleted with its frame. `watch -l` would stay.")


@contextlib.contextmanager
def internal(points: list[gdb.Breakpoint]) -> Iterator[None]:
    """Deletes breakpoints of ours afterwards."""
    try:
        yield
    finally:
        for point in points:
            if point.is_valid():
                point.delete()


@contextlib.contextmanager
def only(point: gdb.Breakpoint) -> Iterator[None]:
    """Makes one of those the only one that stops."""
    with internal([point]), past_breakpoints():
        yield


def watchpoint(expression: str) -> gdb.Breakpoint:
    return gdb.Breakpoint(expression, gdb.BP_WATCHPOINT, gdb.WP_WRITE, internal=True)


def run_back_to(point: gdb.Breakpoint, failure: str) -> None:
    """Goes back to a hit of an internal breakpoint, and deletes it. With none, nothing moves."""
    origin = Place(look_around().moment, thread_id())
    with only(point):
        run("reverse-continue")
        is_gone = not point.is_valid()
    look_around()
    if Session.why == "interrupted":
        raise gdb.GdbError("Interrupted on the way. `undo` goes back to where it began.")
    if Session.why == "end" or is_gone:
        jump(*origin)
        raise gdb.GdbError(failure)


def function_block() -> gdb.Block:
    """That of the function which the newest frame is in, or is inlined into."""
    block = gdb.newest_frame().block()
    while block.superblock is not None and not block.superblock.is_static:
        block = block.superblock
    return block
