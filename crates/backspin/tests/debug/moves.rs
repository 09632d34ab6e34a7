//! gdb's own commands, forwards and backwards.

use std::fs;

use crate::session::{Gdb, compile, history_ends, line, overrun, threads};
use crate::support::sandbox::{BACKSPIN, Sandbox};
use crate::support::terminal;

#[test]
fn a_watchpoint_leads_from_the_crash_back_to_the_write_that_caused_it() {
    let sandbox = overrun();
    let script = "print $_siginfo._sifields._sigfault.si_addr
                  watch -l account.balance\nreverse-continue\nbacktrace";
    for gdb in Gdb::BOTH {
        let texts = ["SIGSEGV", "// crashes", "0x20", "slot=4", "// the bad write", "in main ()"];
        gdb.debug(&sandbox, script).expect(&texts);
    }
}

#[test]
fn reverse_next_crosses_a_line_that_loops_and_next_comes_back() {
    let sandbox = overrun();
    let script = format!(
        "break {}\nreverse-continue\ndelete\nwhen
         reverse-next\nprint counter\nreverse-next\nprint total\nreverse-next\nprint counter
         next\nnext\nprint total\nnext\nwhen",
        line("overrun.c", "peeks")
    );
    for gdb in Gdb::BOTH {
        let texts =
            ["with calls", "= 1\n", "// spins\n", "= 4\n", "// recurses", "= 0\n", "= 500004\n"];
        let moments = gdb.debug(&sandbox, &script).expect(&texts).moments();
        assert_eq!(moments[0], moments[1]);
    }
}

#[test]
fn reverse_next_crosses_a_line_that_loops_after_one_that_ends_in_a_call() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "phases.c", "phases", &[]);
    sandbox.record(&["./phases", "7"]).expect_status(134);
    let aborts = line("phases.c", "aborts");
    let script = format!("tbreak {aborts}\nreverse-continue\nreverse-next\nprint page.after");
    for gdb in Gdb::BOTH {
        gdb.debug(&sandbox, &script).expect(&["// aborts", "// follows a call", "$1 = 7\n"]);
    }
}

#[test]
fn a_write_is_seen_that_happens_while_gdb_steps_another_thread_over_a_breakpoint() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "relay.c", "relay", &["-pthread"]);
    sandbox.record(&["./relay"]).expect_status(0);
    for gdb in Gdb::BOTH {
        let script = "break *waits\ncontinue\nwatch written\ncontinue";
        gdb.debug(&sandbox, script).expect(&["Breakpoint 1,", "New value = 1", "write_late"]);
    }
}

#[test]
fn a_breakpoint_in_a_function_that_a_looping_line_calls_stops_reverse_next() {
    let sandbox = overrun();
    let peeks = line("overrun.c", "peeks");
    let script = format!(
        "tbreak {peeks}\nreverse-continue\nbreak bump if counter == 77\nreverse-next\nprint counter"
    );
    for gdb in Gdb::BOTH {
        gdb.debug(&sandbox, &script).expect(&["// peeks", "// in bump", "= 77\n"]);
    }
}

#[test]
fn reverse_step_and_reverse_finish_follow_a_recursion() {
    let sandbox = overrun();
    let script = format!(
        "tbreak {}\nreverse-continue\nprint n\nreverse-step\nreverse-step\nbacktrace 1
         tbreak {}\nreverse-continue\nreverse-finish\nprint n\nreverse-finish\nprint n
         when\nreverse-stepi\nstepi\nwhen",
        line("overrun.c", "unwinding"),
        line("overrun.c", "deepest"),
    );
    for gdb in Gdb::BOTH {
        let texts = ["// unwinding", "= 3\n", "#0", "depth", "// deepest", "$2 = 1\n", "$3 = 2\n"];
        let moments = gdb.debug(&sandbox, &script).expect(&texts).moments();
        assert_eq!(moments[0], moments[1]);
    }
}

#[test]
fn moves_backwards_begin_in_the_selected_frame() {
    let sandbox = overrun();
    let script = format!(
        "tbreak {}\nreverse-continue\nwhen\nup 1\nreverse-finish\nprint n\nx/i $pc\nundo\nwhen
         frame function main\nreverse-next\nreverse-next",
        line("overrun.c", "deepest"),
    );
    for gdb in Gdb::BOTH {
        let moments =
            gdb.debug(&sandbox, &script).expect(&["$1 = 2\n", "call ", "// fills"]).moments();
        assert_eq!(moments[0], moments[1]);
    }
}

#[test]
fn a_move_backwards_leaves_a_function_call_that_crashed() {
    let sandbox = overrun();
    let script = "last counter\nset variable counter = 5\nlast counter
                  python\ntry: gdb.execute('print ((int (*)(void)) 8)()')\nexcept gdb.error: pass\nend
                  reverse-finish\nprint i\nstart";
    for gdb in Gdb::BOTH {
        let texts = [
            "from 199997 to 199999",
            "SIGSEGV",
            "// spins with calls",
            "= 99998\n",
            "signal(SIGUSR1",
        ];
        gdb.debug(&sandbox, script).expect(&texts);
    }
}

#[test]
fn history_has_a_stop_at_each_end_and_signals_in_between() {
    let sandbox = overrun();
    let script = "reverse-continue\nwhen\nreverse-stepi\nwhen
                  continue\nprint $_siginfo.si_code\nprint $_siginfo._sifields._kill.si_pid != 0
                  stepi\ncontinue\ncontinue\ncontinue
                  reverse-stepi\ncatch signal SIGUSR1\nreverse-continue\nprint signalled";
    for gdb in Gdb::BOTH {
        let end = history_ends(gdb);
        let texts = [
            end,
            "1:0\n",
            end,
            "1:0\n",
            "read 6 bytes",
            "SIGUSR1",
            "= -6\n",
            "= 1\n",
            "on_signal",
            "SIGSEGV",
            "SIGSEGV killed the process",
            end,
            end,
            "(signal SIGUSR1)",
            "= 0\n",
        ];
        gdb.debug(&sandbox, script).expect(&texts).expect_no("Can't pass signal");
    }
}

#[test]
fn watchpoints_of_any_size_and_kind_see_instructions_and_the_kernel() {
    let sandbox = overrun();
    let script = "rwatch big[6000]\nreverse-continue\ndelete
                  watch big\nreverse-continue\nup\ndelete
                  awatch signalled\nreverse-continue\ndelete
                  watch line\nreverse-continue\nprint line[0]\ncontinue\nprint line[0]";
    for gdb in Gdb::BOTH {
        let texts = ["// peeks", "// fills", "// in handler", "$1 = 0", "$2 = 104"];
        gdb.debug(&sandbox, script).expect(&texts);
    }
}

#[test]
fn hundreds_of_breakpoints_and_watchpoints_work_at_once() {
    let sandbox = overrun();
    let watches: String = (0..300).map(|index| format!("watch big[{}]\n", 8000 + index)).collect();
    let breaks: String =
        (0..300).map(|index| format!("break remember if slot == {}\n", 3 + index)).collect();
    let script = format!("{watches}{breaks}reverse-continue\nreverse-continue");
    Gdb::SYSTEM.debug(&sandbox, &script).expect(&["remember (slot=4", "remember (slot=3"]);
}

#[test]
fn a_system_call_is_caught_at_its_entry_and_its_return_in_both_directions() {
    let sandbox = overrun();
    let script = "catch syscall 0\nreverse-continue\nprint $rax\nreverse-continue\nprint line[0]
                  continue\nprint line[0]";
    for gdb in Gdb::BOTH {
        let texts = [
            "returned from syscall",
            "= 6\n",
            "call to syscall",
            "= 0 ",
            "returned from",
            "= 104 ",
        ];
        gdb.debug(&sandbox, script).expect(&texts);
    }
}

#[test]
fn the_last_of_millions_of_writes_is_found_behind_millions_to_its_neighbours() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "phases.c", "phases", &[]);
    sandbox.record(&["./phases", "100000000"]).expect_status(134);
    let script = "watch page.word\nreverse-continue\nreverse-continue\nmonitor snapshots";
    let texts = ["Old value = 100000000\nNew value = 99999999\n", "New value = 99999998\n"];
    Gdb::SYSTEM.debug(&sandbox, script).expect(&texts);

    let tight =
        Gdb::SYSTEM.run(&sandbox, &["debug", "--memory", "8M"], script).expect(&texts).0.out();
    let taken = tight.split("in at most ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap();
    assert!(taken.parse::<u32>().unwrap() <= 8, "{tight}");
}

#[test]
fn a_long_move_reaps_the_snapshots_that_it_drops() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "phases.c", "phases", &[]);
    sandbox.record(&["./phases", "400000000"]).expect_status(134);
    let script = "continue
                  python import os; server = os.getppid()
                  python print('children:', len(open(f'/proc/{server}/task/{server}/children').read().split()))";
    let shown =
        Gdb::SYSTEM.run(&sandbox, &["debug", "--at", "start", "--memory", "1M"], script).0.out();
    let children: u32 =
        shown.split("children: ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
    assert!(children < 12, "{shown}");
}

#[test]
fn threads_have_names_storage_and_steps_of_their_own() {
    let sandbox = threads();
    let script = "watch shared\nreverse-continue\ndelete\ninfo threads\nprint own\nprint doubled\nprint errno
                  thread 1\nprint own
                  python [it.switch() for it in gdb.inferiors()[0].threads() if 'first' in (it.name or it.details)]
                  print own\nprint doubled\nset $before = $pc\ninfo threads\nreverse-stepi\nprint own
                  print $pc != $before\nstepi\nprint $pc == $before";
    for gdb in Gdb::BOTH {
        let texts = [
            "// second writes",
            "second",
            "$1 = 200",
            "$2 = 4",
            "$3 = 0",
            "$4 = 7",
            "$5 = 100",
            "$6 = 2",
            "$7 = 100",
            "$8 = 1",
            "$9 = 1",
        ];
        gdb.debug(&sandbox, script).expect(&texts);
    }
}

#[test]
fn a_breakpoint_waits_for_a_library_that_is_loaded_late() {
    let sandbox = threads();
    let script = "set breakpoint pending on\nbreak plugin if number == 2\ncontinue\nfinish";
    for gdb in Gdb::BOTH {
        let texts = ["pending", "plugin (number=2)"];
        gdb.run(&sandbox, &["debug", "--at", "start"], script).expect(&texts);
    }
}

#[test]
fn vector_and_x87_registers_are_shown() {
    let sandbox = threads();
    let script =
        format!("break {}\nreverse-continue\nprint $st0\n", line("threads.c", "has vectors"));
    Gdb::SYSTEM
        .debug(&sandbox, &(script.clone() + "print $ymm9.v8_int32"))
        .expect(&["$1 = 1\n", "{1, 2, 3, 4, 5, 6, 7, 8}"]);
    // This build has no XML, and so knows only the lower halves.
    Gdb::NEWEST
        .debug(&sandbox, &(script + "print $xmm9.v4_int32"))
        .expect(&["$1 = 1\n", "{1, 2, 3, 4}"]);
}

#[test]
fn calls_and_assignments_happen_in_a_copy_and_history_stays() {
    let sandbox = overrun();
    let script = "when\nprint bump(9)\nset variable counter = 5\nprint bump(1)
                  call (int) printf(\"copy has %d\\n\", counter)\ncall (int) fflush(0)
                  print *(char *) calloc(1, 1 << 24)\nprint (int) unlink(\"overrun\")
                  reverse-stepi\nprint counter\nstepi\nwhen\nprint counter";
    for gdb in Gdb::BOTH {
        let texts = [
            "= 200010\n",
            "= 6\n",
            "copy has 6\n",
            "= 0 ",
            "unlink fails",
            "= -1\n",
            "= 200001\n",
            "= 200001\n",
        ];
        let moments = gdb.debug(&sandbox, script).expect(&texts).moments();
        assert_eq!(moments[0], moments[1]);
    }
    assert!(sandbox.work().join("overrun").exists());
    sandbox.backspin(&["verify"]).expect_status(0);
}

#[test]
fn a_core_of_any_moment_opens_without_backspin() {
    let sandbox = threads();
    for gdb in Gdb::BOTH {
        gdb.debug(&sandbox, "watch shared\nreverse-continue\ngcore past");
        let asked = ["-ex", "thread apply all backtrace", "-ex", "print shared", "threads", "past"];
        let shown =
            sandbox.run(&[&[&gdb.program(), "-batch"][..], &asked].concat()).expect_status(0).out();
        assert!(
            shown.contains("work (argument=0x1)") && shown.contains("work (argument=0x2)"),
            "{shown}"
        );
        assert!(shown.contains("in main (") && shown.contains("$1 = 0"), "{shown}");
        fs::remove_file(sandbox.work().join("past")).unwrap();
    }
}

#[test]
fn exec_is_followed_and_goto_crosses_it_both_ways() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "overrun.c", "overrun", &[]);
    sandbox.record(&["sh", "-c", "echo before; exec ./overrun"]).expect_status(139);
    let script = "goto start\nwhen\nset breakpoint pending on\nbreak remember\ncontinue
                  reverse-continue\nwhen\nundo\nundo\nwhen\ngoto failure\nprint counter";
    for gdb in Gdb::BOTH {
        let texts =
            ["1:0\n", "before\n", "new program", "remember (slot=0", "2:0\n", "1:0\n", "= 200001"];
        gdb.debug(&sandbox, script).expect(&texts);
    }
}

#[test]
fn a_forked_child_is_debugged_where_it_failed() {
    let sandbox = Sandbox::new();
    let program = "import os\nif os.fork() == 0: os.abort()\nos.wait()";
    sandbox.record(&["python3", "-c", program]).expect_status(0);
    let texts = ["debugging process", "SIGABRT", "abort", "2:0\n"];
    Gdb::SYSTEM.debug(&sandbox, "backtrace 5\nreverse-continue\nwhen").expect(&texts);
}

#[test]
fn ctrl_c_ends_a_long_move_which_shows_its_progress() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "phases.c", "phases", &[]);
    sandbox.record(&["./phases", "300000000"]).expect_status(134);
    let mut gdb =
        terminal::start(&sandbox, &["env", "TERM=dumb", BACKSPIN, "debug", "--at", "start"]);
    gdb.wait_for("(gdb)");
    gdb.send(&format!("break {} if lap < 0\ncontinue\n", line("phases.c", "writes the word")));
    gdb.wait_for("% of history");
    gdb.send("\x03");
    gdb.wait_for("SIGINT");
    gdb.send("print page.word > 0 && page.after == 0\n");
    gdb.wait_for("$1 = 1");
    // Now each hit goes to gdb, and no move is long.
    gdb.send("condition 1\nignore 1 100000000\nprint 40 + 2\ncontinue\n");
    gdb.wait_until("the move", || gdb.out().split_once("$2 = 42")?.1.find("Continuing"));
    let replayers = gdb.processes();
    gdb.wait_until("a snapshot", || (gdb.processes() != replayers).then_some(()));
    gdb.send("\x03");
    gdb.wait_until("the stop", || gdb.out().split_once("$2 = 42")?.1.find("SIGINT"));
    gdb.send("quit\n");
    gdb.finish().expect_status(0);
}
