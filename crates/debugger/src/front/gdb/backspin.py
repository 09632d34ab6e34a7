"""backspin's commands for gdb. The server adds a call of `start`, with this session's settings."""

from __future__ import annotations

import contextlib
import glob
import json  # noqa: F401  # The added call uses it.
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gdb

# As the server numbers them.
REGISTERS = (
    "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip eflags fs_base gs_base"
)
# gdb lets these go by in silence, but only if it may also pass them to the program.
QUIET_SIGNALS = "SIGALRM SIGURG SIGIO SIGPOLL SIGVTALRM SIGPROF SIGCHLD SIGWINCH SIG32 SIG33"
# More lines than fit a packet. Such a function is stepped as gdb would without us.
MAX_LINES = 1800


class Place(NamedTuple):
    moment: str
    thread: int


class Session:
    """Where the user has been."""

    here: Place | None = None
    # Why the server finds this place special: a signal's name, "panic", "end", "interrupted" or nothing.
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
        raise gdb.GdbError("backspin is not connected")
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
        raise gdb.GdbError("backspin is not connected")
    return thread.ptid[1]


def select_thread(wanted: int) -> None:
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == wanted:
            thread.switch()


def look_around() -> Place:
    moment, thread, Session.why = ask("stopped").split(" ", 2)
    return Place(moment, int(thread))


def note_move(_: object = None) -> None:
    """Lengthens the trail, if the user is somewhere new."""
    if Session.is_busy:
        return
    with contextlib.suppress(gdb.GdbError, gdb.error):
        before, Session.here = Session.here, look_around()
        if before is not None and before.moment != Session.here.moment:
            Session.trail.append(before)


def show_place() -> None:
    if Session.why == "panic":
        frame: gdb.Frame | None = gdb.newest_frame()
        while frame is not None and not is_users(frame):
            frame = frame.older()
        (frame or gdb.newest_frame()).select()
    what = {"panic": ", where the panic began", "end": "", "interrupted": "", "": ""}
    print(f"Moment {look_around().moment}{what.get(Session.why, ', at ' + Session.why)}.")
    gdb.execute("frame")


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
    for point in enabled:
        point.enabled = False
    try:
        yield
    finally:
        for point in enabled:
            if point.is_valid():
                point.enabled = True


@contextlib.contextmanager
def only(point: gdb.Breakpoint) -> Iterator[None]:
    """Makes an internal breakpoint the only one that stops, and afterwards deletes it."""
    try:
        with past_breakpoints():
            yield
    finally:
        if point.is_valid():
            point.delete()


def watchpoint(expression: str) -> gdb.Breakpoint:
    return gdb.Breakpoint(expression, gdb.BP_WATCHPOINT, gdb.WP_WRITE, internal=True)


def run_back_to(point: gdb.Breakpoint, failure: str) -> None:
    """Goes back to a hit of an internal breakpoint, and deletes that. With no hit, nothing moves."""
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


def command(name: str, *, moves: bool = True) -> Callable[[Callable[[str], None]], None]:
    """Makes a function a command, whose help is its docstring."""

    def define(function: Callable[[str], None]) -> None:
        def invoke(self: gdb.Command, argument: str, from_tty: bool) -> None:
            if name not in ("undo", "last", "retry"):
                self.dont_repeat()
            if Session.here is not None:
                Session.here = Session.here._replace(thread=thread_id())
            Session.is_busy = True
            try:
                function(argument.strip())
            except gdb.error as error:
                raise gdb.GdbError(str(error)) from None
            finally:
                Session.is_busy = False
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


@command("goto")
def goto(argument: str) -> None:
    """Go to a moment, forwards or backwards, past all breakpoints.
    Usage: goto MOMENT
    MOMENT is one that `when` or `backspin events` printed, start, end, failure, or a time such
    as 2030-01-31T12:00:00Z.
    """
    jump(required(argument, "goto MOMENT"))


@command("undo")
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
    frame: gdb.Frame | None = gdb.selected_frame()
    while frame is not None and frame.type() in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
        frame = frame.older()
    if frame is None or frame.name() is None:
        raise gdb.GdbError("No symbol tells where this frame's function begins.")
    with gdb.with_parameter("backtrace past-main", True):
        caller = frame.older()
    function, pc = frame.function(), frame.pc()
    entry = int(function.value().address) if function else address_of_symbol_at(pc)
    test = "1" if caller is None else f"(long) $rsp == {int(caller.read_register('rsp')) - 8}"
    if pc != entry:
        with gdb.with_parameter("language", "c"):
            point = gdb.Breakpoint(f"*{entry:#x}", internal=True)
            point.thread, point.condition = gdb.selected_thread().global_num, test
            run_back_to(point, "The call began before this program's history does.")
    if function:
        skip_prologue(function)


def address_of_symbol_at(pc: int) -> int:
    # As in `name + 12 in section .text`. A caller's pc may be past its function's end.
    place = quietly(f"info symbol {pc - 1:#x}").split(" in section ")[0]
    offset = place.rpartition(" + ")[2]
    return pc - 1 - (int(offset) if offset.isdigit() else 0)


def skip_prologue(function: gdb.Symbol) -> None:
    """Goes on from a function's entry to where `break` would stop, and its arguments can be read."""
    block, pc = function_block(), gdb.newest_frame().pc()
    with contextlib.suppress(gdb.error):
        point = gdb.Breakpoint(
            function=function.name, source=function.symtab.filename, internal=True
        )
        with only(point):
            point.thread = gdb.selected_thread().global_num
            addresses = [
                it.address for it in point.locations if block.start <= it.address < block.end
            ]
            if addresses and pc not in addresses:
                run("continue")


def function_block() -> gdb.Block:
    """That of the function which the newest frame is in, or is inlined into."""
    block = gdb.newest_frame().block()
    while block.superblock is not None and not block.superblock.is_static:
        block = block.superblock
    return block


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
    Session.checkpoints[Session.last_checkpoint] = (place, f"{frame.name() or '??'} at {where}")
    print(
        f"Checkpoint {Session.last_checkpoint} at {place.moment}, in {Session.checkpoints[Session.last_checkpoint][1]}."
    )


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


@command("restart")
def restart(argument: str) -> None:
    """Go to a checkpoint, forwards or backwards, past all breakpoints.
    Usage: restart N
    """
    jump(*Session.checkpoints[checkpoint_number(argument, "restart N")][0])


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


def begin_move(how: str) -> None:
    """gdb's packets for a move backwards name neither its thread, nor its line, nor its signals."""
    with contextlib.suppress(gdb.GdbError, gdb.error):
        if how != "other":
            with contextlib.suppress(RuntimeError):
                send_lines()
        catches_signals = any(is_signal_catchpoint(point) for point in gdb.breakpoints())
        ask(f"begin {thread_id()} {how} {catches_signals:d}")


def forget_lines(_: object) -> None:
    Session.function = None


def set_up_rust(is_connected: bool) -> None:
    """Does what rust-gdb would."""
    environment = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        root = subprocess.check_output(
            ["rustc", "--print", "sysroot"], env=environment, text=True, stderr=subprocess.DEVNULL
        )
        folder = os.path.join(root.strip(), "lib/rustlib/etc")
        loader = os.path.join(folder, "gdb_load_rust_pretty_printers.py")
        if os.path.exists(loader):
            sys.path.append(folder)
            gdb.set_parameter("directories", f"{folder}:{gdb.parameter('directories')}")
            quietly("add-auto-load-safe-path " + folder)
            if is_connected:
                __import__("gdb_lookup").register_printers(gdb.objfiles()[0])


def add_cpp_printers(event: gdb.NewObjFileEvent) -> None:
    """gdb finds them only beside this machine's own library, and the recorded one may be another."""
    objfile = event.new_objfile
    name = os.path.basename(objfile.username or "")
    if name.startswith("libstdc++.so") and not objfile.pretty_printers:
        folders = ("/usr/share/gcc/python", *glob.glob("/usr/share/gcc-*/python"))
        sys.path.extend(folder for folder in folders if folder not in sys.path)
        with contextlib.suppress(ImportError):
            __import__("libstdcxx.v6").v6.register_libstdcxx_printers(objfile)


def quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def start(settings: dict[str, Any]) -> None:
    is_connected = gdb.selected_inferior().connection is not None
    # A move can take as long as the recording did.
    quietly("set remotetimeout unlimited")
    # History decides which signals arrive, and gdb would warn that it can't pass one backwards.
    quietly("handle all nopass")
    quietly(f"handle {QUIET_SIGNALS} nostop noprint pass")
    # With the loader's probes, gdb adds to its list of libraries where time may have taken from it.
    with contextlib.suppress(gdb.error):
        quietly("maintenance ignore-probes rtld")
    folders = f"{settings['symbols']}:{gdb.parameter('debug-file-directory')}:/usr/lib/debug"
    gdb.set_parameter("debug-file-directory", folders)
    for old, new in settings["source_map"]:
        quietly(f"set substitute-path {quoted(old)} {quoted(new)}")
    if settings["has_rust"]:
        set_up_rust(is_connected)
    gdb.events.new_objfile.connect(add_cpp_printers)
    gdb.events.new_objfile.connect(forget_lines)
    gdb.set_parameter("sysroot", settings["sysroot"])

    steps = {"next": "over", "step": "lines"}
    steps.update(dict.fromkeys(("stepi", "nexti", "finish", "continue"), "other"))
    for name, how in steps.items():
        gdb.execute(f"define hook-{name}\npython begin_move({how!r})\nend")
    if not settings["is_live"]:
        # Nothing is lost by leaving.
        gdb.execute("define hook-quit\nset confirm off\nend")

    if not is_connected:
        with gdb.with_parameter("suppress-cli-notifications", True):
            quietly("target remote " + settings["address"])
    gdb.events.stop.connect(note_move)
    note_move()
    show_place()
