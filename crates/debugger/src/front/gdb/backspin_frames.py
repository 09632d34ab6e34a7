"""Goes back to where a frame made its call, or was entered."""

from __future__ import annotations

import contextlib

import gdb
from backspin_session import (
    function_block,
    internal,
    only,
    past_breakpoints,
    quietly,
    run,
    run_back_to,
)

# How long a `call` instruction can be, with a prefix or two.
CALL_LENGTHS = range(2, 11)
VIRTUAL = (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME)


def stack_pointer(frame: gdb.Frame) -> int:
    return int(frame.read_register("rsp"))


def caller_of(frame: gdb.Frame) -> gdb.Frame | None:
    """The frame that the call which `frame` is in will return to."""
    with gdb.with_parameter("backtrace past-main", True):
        caller = frame.older()
        while caller is not None and (
            caller.type() == gdb.TAILCALL_FRAME or not has_called(caller)
        ):
            caller = caller.older()
    return caller


def has_called(frame: gdb.Frame) -> bool:
    """Whether the next newer frame is more than a function that is inlined into this one."""
    newer = frame.newer()
    return newer is not None and newer.type() != gdb.INLINE_FRAME


def is_in_call(frame: gdb.Frame) -> bool:
    """Whether `frame` waits for a `call` instruction to return, and not for a signal's handler."""
    newer = frame.newer()
    while newer is not None and newer.type() in VIRTUAL:
        newer = newer.newer()
    is_real = frame.type() in (gdb.NORMAL_FRAME, gdb.INLINE_FRAME)
    return is_real and newer is not None and newer.type() == gdb.NORMAL_FRAME


def breakpoint_at(address: int, rsp: int | None) -> gdb.Breakpoint:
    """It stops only the current thread, and only with this stack pointer."""
    with gdb.with_parameter("language", "c"):
        point = gdb.Breakpoint(f"*{address:#x}", internal=True)
        point.thread, point.silent = gdb.selected_thread().global_num, True
        if rsp is not None:
            point.condition = f"(long) $rsp == {rsp}"
    return point


def return_to_call(frame: gdb.Frame) -> bool:
    """Goes back to the call that `frame` is in, and says whether nothing stopped it earlier.

    That needs no symbol, and survives tail calls. Our breakpoints change no code, so it does no
    harm that all but one of these are inside an instruction.
    """
    points = [breakpoint_at(frame.pc() - length, stack_pointer(frame)) for length in CALL_LENGTHS]
    with internal(points), gdb.with_parameter("exec-direction", "forward"):
        gdb.execute("reverse-continue")
        return any(point.hit_count for point in points)


def return_to_selected() -> None:
    """Makes the selected frame the newest, since gdb's moves backwards begin there."""
    frame = gdb.selected_frame()
    if is_in_call(frame):
        with past_breakpoints():
            return_to_call(frame)


def return_to_entry() -> None:
    """Goes back to the start of the selected frame's call."""
    frame: gdb.Frame | None = gdb.selected_frame()
    while frame is not None and frame.type() in VIRTUAL:
        print(f"{frame.name()} has no call of its own here, so this goes to its caller's.")
        frame = frame.older()
    if frame is None or frame.name() is None:
        raise gdb.GdbError("No symbol tells where this frame's function begins.")
    caller, function, pc = caller_of(frame), frame.function(), frame.pc()
    # A caller's pc may be past its function's end.
    inside = pc - is_in_call(frame)
    entry = int(function.value().address or 0) if function else address_of_symbol_at(inside)
    if pc != entry:
        point = breakpoint_at(entry, caller and stack_pointer(caller) - 8)
        run_back_to(point, "This program's history has no entry of that call.")
    if function:
        skip_prologue(function)


def address_of_symbol_at(address: int) -> int:
    # As in `name + 12 in section .text`.
    place = quietly(f"info symbol {address:#x}").split(" in section ")[0]
    offset = place.rpartition(" + ")[2]
    return address - (int(offset) if offset.isdigit() else 0)


def skip_prologue(function: gdb.Symbol) -> None:
    """Goes on from a function's entry to where `break` stops, and its arguments can be read."""
    block, pc, source = function_block(), gdb.newest_frame().pc(), function.symtab.filename
    with contextlib.suppress(gdb.error):
        point = gdb.Breakpoint(function=function.name, source=source, internal=True)
        with only(point):
            point.thread = gdb.selected_thread().global_num
            addresses = [it.address for it in point.locations]
            if pc not in addresses and any(block.start <= it < block.end for it in addresses):
                run("continue")
