"""The commands that backspin adds to gdb. Each docstring is a command's help."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import gdb
from backspin_frames import caller_of, is_in_call, return_to_call, return_to_entry
from backspin_notes import Tour, show, show_arrival
from backspin_session import (
    Place,
    Session,
    ask,
    jump,
    leave_copy,
    look_around,
    note_move,
    one_move,
    quietly,
    run_back_to,
    show_place,
    thread_id,
    watchpoint,
)

# As the server numbers them.
REGISTERS = (
    "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip eflags fs_base gs_base"
)
# An empty line repeats these.
REPEATED = ("undo", "last", "retry", "reverse-finish", "next-note", "previous-note")


def command(
    name: str, *, moves: bool = True, jumps: bool = False
) -> Callable[[Callable[[str], None]], None]:
    """Makes a function a command, whose help is its docstring. One that jumps passes no notes."""

    def define(function: Callable[[str], None]) -> None:
        def invoke(self: gdb.Command, argument: str, from_tty: bool) -> None:
            if name not in REPEATED:
                self.dont_repeat()
            if Session.here is not None:
                Session.here = Session.here._replace(thread=thread_id())
            try:
                with one_move():
                    function(argument.strip())
                if jumps:
                    show_arrival(look_around().moment)
            except gdb.error as error:
                raise gdb.GdbError(str(error)) from None
            finally:
                note_move()
            if moves:
                show_place()

        lines = [line.strip() for line in (function.__doc__ or "").strip().splitlines()]
        kind = type("Command", (gdb.Command,), {"__doc__": "\n".join(lines), "invoke": invoke})
        completion = (
            gdb.COMPLETE_EXPRESSION if name in ("last", "reverse-until") else gdb.COMPLETE_NONE
        )
        kind(name, gdb.COMMAND_RUNNING, completion)

    return define


def required(argument: str, usage: str) -> str:
    if not argument:
        raise gdb.GdbError("Usage: " + usage)
    return argument


@command("when", moves=False)
def when(_: str) -> None:
    """Print the current moment.
    Usage: when
    `goto`, and every backspin command that takes a moment, accepts it.
    """
    print(look_around().moment)


@command("origin", moves=False)
def origin(argument: str) -> None:
    """Say who sent the last input that was read from a pipe or a socket, and when.
    Usage: origin [follow]
    It prints the command that debugs the sender there. `follow` goes on to what that had read.
    """
    if argument not in ("", "follow"):
        raise gdb.GdbError("Usage: origin [follow]")
    print(ask("origin " + argument), end="")


@command("goto", jumps=True)
def goto(argument: str) -> None:
    """Go to a moment, forwards or backwards, past all breakpoints.
    Usage: goto MOMENT
    MOMENT is one that `when` or `backspin events` printed, start, end, failure, a note's number,
    or a time such as 2030-01-31T12:00:00Z.
    """
    jump(required(argument, "goto MOMENT"))
    if argument.isdecimal():
        Tour.number = int(argument)


@command("undo", jumps=True)
def undo(_: str) -> None:
    """Go back to where the last move began.
    Usage: undo
    Repeat it to undo the moves before that one.
    """
    if not Session.trail:
        raise gdb.GdbError("There is no move to undo.")
    jump(*Session.trail[-1])
    Session.trail.pop()
    Session.here = None


@command("last")
def last(argument: str) -> None:
    """Go back to the latest change of an expression, past all breakpoints.
    Usage: last EXPR
    It stops just before the instruction that wrote the memory which EXPR names now.
    """
    leave_copy()
    value = gdb.parse_and_eval(required(argument, "last EXPR"))
    after = str(value)
    if value.address is None:
        point = watchpoint(argument)
    else:
        with gdb.with_parameter("language", "c"):
            point = watchpoint(f"*(char (*)[{value.type.sizeof}]) {int(value.address):#x}")
    run_back_to(point, f"{argument} has not changed since the start.")
    with contextlib.suppress(gdb.error):
        before = (
            gdb.parse_and_eval(argument) if value.address is None else value.address.dereference()
        )
        print(f"{argument} changes here from {before} to {after}.")


@command("reverse-until")
def reverse_until(argument: str) -> None:
    """Go back until a condition holds, past all breakpoints.
    Usage: reverse-until CONDITION
    It stops just before the instruction that last made CONDITION false.
    """
    condition = "(" + required(argument, "reverse-until CONDITION") + ")"
    leave_copy()
    if gdb.parse_and_eval(condition):
        raise gdb.GdbError("That holds already.")
    frame = gdb.selected_frame()
    # If gdb can compile it, the replay skips by itself the writes that leave it false.
    with contextlib.suppress(gdb.error):
        listing = quietly("maintenance agent-eval " + condition)
        values = (int(frame.read_register(name)) % 2**64 for name in REGISTERS.split())
        ask("changing " + ",".join(f"{value:x}" for value in values) + "\n" + listing)
    try:
        run_back_to(
            watchpoint(condition), "That has not held since the start, or since its frame began."
        )
    finally:
        ask("changing")


@command("retry")
def retry(_: str) -> None:
    """Go back to the entry of the selected frame's call, past all breakpoints.
    Usage: retry
    The call can then be stepped through again.
    """
    leave_copy()
    return_to_entry()


@command("reverse-finish", moves=False)
def reverse_finish(_: str) -> None:
    """Go back to just before the selected frame was called.
    Usage: reverse-finish
    """
    leave_copy()
    frame = gdb.selected_frame()
    caller = caller_of(frame)
    if frame.type() != gdb.NORMAL_FRAME or caller is None or not is_in_call(caller):
        with gdb.with_parameter("exec-direction", "reverse"):
            gdb.execute("finish")
    elif return_to_call(caller):
        gdb.execute("frame")


def begin_again(arguments: str) -> None:
    if arguments:
        raise gdb.GdbError("History has its arguments already.")
    jump("start")
    show_arrival(look_around().moment)


@command("run", moves=False)
def run_again(argument: str) -> None:
    """Go to the start of history, and continue from there.
    Usage: run
    """
    begin_again(argument)
    gdb.execute("continue")


@command("start", moves=False)
def start_again(argument: str) -> None:
    """Go to the start of history, and continue from there to `main`.
    Usage: start
    """
    begin_again(argument)
    gdb.execute("tbreak -qualified main")
    gdb.execute("continue")


@command("checkpoint", moves=False)
def checkpoint(_: str) -> None:
    """Remember the current moment, for `restart`.
    Usage: checkpoint
    """
    place = Place(look_around().moment, thread_id())
    frame = gdb.newest_frame()
    line = frame.find_sal()
    where = f"{line.symtab.filename}:{line.line}" if line.symtab else f"{frame.pc():#x}"
    ask("keep " + place.moment)
    Session.last_checkpoint += 1
    where = f"{frame.name() or '??'} at {where}"
    Session.checkpoints[Session.last_checkpoint] = (place, where)
    print(f"Checkpoint {Session.last_checkpoint} at {place.moment}, in {where}.")


def checkpoint_number(argument: str, usage: str) -> int:
    if not required(argument, usage).isdecimal() or int(argument) not in Session.checkpoints:
        raise gdb.GdbError(f"There is no checkpoint {argument}. `info checkpoints` lists them.")
    return int(argument)


@command("info checkpoints", moves=False)
def info_checkpoints(_: str) -> None:
    """List the checkpoints.
    Usage: info checkpoints
    """
    print("ID\tWhen\tWhere" if Session.checkpoints else "No checkpoints.")
    for number, (place, where) in Session.checkpoints.items():
        print(f"{number}\t{place.moment}\t{where}")


@command("delete checkpoint", moves=False)
def delete_checkpoint(argument: str) -> None:
    """Forget a checkpoint.
    Usage: delete checkpoint N
    """
    place, _ = Session.checkpoints.pop(checkpoint_number(argument, "delete checkpoint N"))
    ask("drop " + place.moment)


@command("restart", jumps=True)
def restart(argument: str) -> None:
    """Go to a checkpoint, forwards or backwards, past all breakpoints.
    Usage: restart N
    """
    jump(*Session.checkpoints[checkpoint_number(argument, "restart N")][0])


@command("info notes", moves=False)
def info_notes(_: str) -> None:
    """List the recording's notes.
    Usage: info notes
    `goto N` goes to one, and `next-note` and `previous-note` walk through them.
    """
    if not Tour.notes:
        print("No notes. `backspin note` adds one.")
    for note in Tour.notes:
        show(note)


def walk_to(number: int, failure: str) -> None:
    if not 1 <= number <= len(Tour.notes):
        raise gdb.GdbError(failure if Tour.notes else "The recording has no notes.")
    # The tour goes on past a note that can't be reached.
    Tour.number, note = number, Tour.notes[number - 1]
    if not note.is_in_this_process:
        show(note)
        return
    try:
        jump(str(number))
    except gdb.GdbError:
        show(note)
        raise
    show_arrival(look_around().moment)
    show_place()


@command("next-note", moves=False)
def next_note(_: str) -> None:
    """Go to the next note by number, forwards or backwards, past all breakpoints.
    Usage: next-note
    That is the one after the note that you went to last, or else the first.
    """
    walk_to(Tour.number + 1, "That was the last note. `goto 1` begins again.")


@command("previous-note", moves=False)
def previous_note(_: str) -> None:
    """Go to the previous note by number, forwards or backwards, past all breakpoints.
    Usage: previous-note
    That is the one before the note that you went to last, or else the last.
    """
    walk_to((Tour.number or len(Tour.notes) + 1) - 1, "That was the first note.")
