"""Tells the server what gdb's own moves are for, which the protocol leaves out."""

from __future__ import annotations

import contextlib

import gdb
from backspin_frames import return_to_selected
from backspin_session import (
    Session,
    ask,
    function_block,
    leave_copy,
    one_move,
    quietly,
    thread_id,
)

# More lines than fit a packet. Such a function is stepped as gdb would without us.
MAX_LINES = 1800


def send_lines() -> None:
    """Tells the server the lines of the current function, so that it can cross one in one move."""
    block = function_block()
    if Session.function == (block.start, block.end):
        return
    lines: list[list[int]] = []
    numbers: dict[tuple[str, int], int] = {}
    pc = block.start
    while pc < block.end and len(lines) <= MAX_LINES:
        line = gdb.find_pc_line(pc)
        if line.symtab is None or line.last is None:
            break
        number = numbers.setdefault((line.symtab.filename, line.line), len(numbers))
        if not lines or lines[-1][2] != number:
            lines.append([pc, pc, number])
        pc = lines[-1][1] = max(line.last, pc) + 1
    is_whole = pc >= block.end
    ask("lines " + " ".join("{:x},{:x},{:x}".format(*line) for line in lines if is_whole))
    Session.function = (block.start, block.end)


def is_signal_catchpoint(point: gdb.Breakpoint) -> bool:
    if not point.enabled or point.type != gdb.BP_CATCHPOINT:
        return False
    listing = quietly(f"info breakpoints {point.number}")
    return "SIG" in listing or " signal" in listing


def is_reverse() -> bool:
    return gdb.parameter("exec-direction") == "reverse"


def begin_reverse(how: str) -> None:
    """gdb plans a move from the newest frame that it sees, which must be one of history."""
    with contextlib.suppress(gdb.GdbError, gdb.error), one_move():
        if how != "run":
            leave_copy()
        # Our `reverse-finish` sees to this itself, unlike gdb's `finish` in reverse.
        if how in ("lines", "over") or (how == "out" and is_reverse()):
            return_to_selected()


def begin_move(how: str) -> None:
    """gdb's packets for a move backwards name neither its thread, nor its line, nor its signals."""
    if is_reverse():
        begin_reverse(how)
    with contextlib.suppress(gdb.GdbError, gdb.error):
        if how in ("lines", "over"):
            with contextlib.suppress(RuntimeError):
                send_lines()
        catches_signals = any(is_signal_catchpoint(point) for point in gdb.breakpoints())
        ask(f"begin {thread_id()} {how} {catches_signals:d}")


def forget_lines(_: object) -> None:
    Session.function = None
