"""Readies gdb for a session, and connects it."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import subprocess
import sys
from typing import Any

import backspin_notes
import gdb
from backspin_session import (
    ask,
    look_around,
    note_move,
    quietly,
    show_place,
)
from backspin_stepping import forget_lines

# gdb's own moves, which its reverse ones are made of, and what the server is told of each.
MOVES = {
    "next": "over",
    "step": "lines",
    "nexti": "instructions",
    "stepi": "instructions",
    "finish": "out",
    "continue": "run",
}
# gdb lets these go by in silence, but only if it may also pass them to the program.
QUIET_SIGNALS = "SIGALRM SIGURG SIGIO SIGPOLL SIGVTALRM SIGPROF SIGCHLD SIGWINCH SIG32 SIG33"


def set_up_rust(will_be_loaded: bool) -> None:
    """Does what rust-gdb would. A program asks for the printers, if gdb will yet heed that."""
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
            if not will_be_loaded:
                __import__("gdb_lookup").register_printers(gdb.current_progspace())


def add_cpp_printers(event: gdb.NewObjFileEvent) -> None:
    """gdb finds them only beside this machine's library, and the recorded one may be another."""
    objfile = event.new_objfile
    name = os.path.basename(objfile.username or "")
    if name.startswith("libstdc++.so") and not objfile.pretty_printers:
        with contextlib.suppress(ImportError):
            __import__("libstdcxx.v6").v6.register_libstdcxx_printers(objfile)


def quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def map_sources(mapped: list[list[str]], attached: list[str] | None) -> None:
    """The first rule that matches counts, so the user's come before those of attached sources."""
    rules = {old.rstrip("/") or "/": new for old, new in mapped}
    if attached:
        absolute, relative, fallback = attached
        # gdb applies the rules again to a path that it has found.
        for path in (*rules.values(), os.path.dirname(absolute)):
            rules.setdefault(os.path.realpath(path), os.path.realpath(path))
        rules.setdefault("/", absolute)
        rules.setdefault(".", relative)
        gdb.set_parameter("directories", f"{gdb.parameter('directories')}:{relative}:{fallback}")
    for old, new in rules.items():
        quietly(f"set substitute-path {quoted(old)} {quoted(new)}")


def start(settings: dict[str, Any]) -> None:
    if not settings["loads_scripts"]:
        # No safe path would do: gdb trusts all that is among its debug files.
        quietly("set auto-load off")
    if not settings["asks_servers"]:
        with contextlib.suppress(gdb.error):
            quietly("set debuginfod enabled off")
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
    map_sources(settings["source_map"], settings["sources"])
    if settings["has_rust"]:
        set_up_rust(settings["loads_scripts"] and not is_connected)
    # The library's own script looks for them by its path, which is in the sysroot.
    sys.path.extend(glob.glob("/usr/share/gcc*/python"))
    gdb.events.new_objfile.connect(add_cpp_printers)
    gdb.events.new_objfile.connect(forget_lines)
    gdb.set_parameter("sysroot", settings["sysroot"])

    for name, how in MOVES.items():
        for prefix, function in (("", "begin_move"), ("reverse-", "begin_reverse")):
            call = f"__import__('backspin_stepping').{function}({how!r})"
            gdb.execute(f"define hook-{prefix}{name}\npython {call}\nend")
    if not settings["is_live"]:
        # Nothing is lost by leaving.
        gdb.execute("define hook-quit\nset confirm off\nend")

    if not is_connected:
        with gdb.with_parameter("suppress-cli-notifications", True):
            quietly("target remote " + settings["address"])
    gdb.events.stop.connect(note_move)
    backspin_notes.load(json.loads(ask("notes")), settings["note"])
    backspin_notes.introduce()
    backspin_notes.show_arrival(look_around().moment)
    note_move()
    show_place()
