//! The commands that backspin adds to gdb, and those by which a user says where to begin.

use crate::session::{Gdb, line, overrun};

#[test]
fn each_command_has_help() {
    let sandbox = overrun();
    let names = [
        "when",
        "goto",
        "undo",
        "last",
        "reverse-until",
        "retry",
        "checkpoint",
        "info checkpoints",
        "restart",
    ];
    let script: String = names.iter().map(|name| format!("help {name}\n")).collect();
    let usages = names.map(|name| format!("Usage: {name}"));
    for gdb in Gdb::BOTH {
        gdb.debug(&sandbox, &script).expect(&usages.each_ref().map(String::as_str));
    }
}

#[test]
fn undo_retraces_every_kind_of_move() {
    let sandbox = overrun();
    let script = "when\nreverse-next\nwhen\nlast account.balance\nwhen\ngoto start\nwhen\nbreak depth\ncontinue
                  undo\nwhen\nundo\nwhen\nundo\nwhen\nundo\nwhen\nundo";
    for gdb in Gdb::BOTH {
        let mut moments =
            gdb.run(&sandbox, &["debug"], script).expect(&["no move to undo"]).moments();
        let back = moments.split_off(4);
        moments.reverse();
        assert_eq!(moments, back);
    }
}

#[test]
fn last_and_reverse_until_go_past_breakpoints_to_a_change() {
    let sandbox = overrun();
    let script = "break bump\nlast counter\nreverse-until counter == 1001\nprint counter
                  reverse-until *account.history == 0 && account.history[3] == 0\nprint slot
                  last line\nwhen\ninfo breakpoints\nlast money";
    for gdb in Gdb::BOTH {
        let texts = [
            "from 199999 to 200001",
            "$1 = 1001",
            "$2 = 3",
            "hello",
            "keep y",
            "money has not changed",
        ];
        gdb.run(&sandbox, &["debug"], script).expect(&texts).expect_no("Breakpoint 1, ");
    }
}

#[test]
fn a_search_that_finds_nothing_leaves_the_user_in_place() {
    let sandbox = overrun();
    let script = "when
                  python\ntry: gdb.execute('reverse-until money == 1')\nexcept gdb.error as it: print(it)\nend
                  python\ntry: gdb.execute('goto 1:3+99999999')\nexcept gdb.error as it: print(it)\nend
                  when";
    for gdb in Gdb::BOTH {
        let moments =
            gdb.debug(&sandbox, script).expect(&["has not held", "there is no moment"]).moments();
        assert_eq!(moments[0], moments[1]);
    }
}

#[test]
fn retry_returns_to_the_entry_of_the_selected_call_in_a_recursion() {
    let sandbox = overrun();
    let script = format!(
        "break {}\nreverse-continue\nup 2\nretry\nbacktrace\nprint counter",
        line("overrun.c", "deepest")
    );
    for gdb in Gdb::BOTH {
        let texts = ["// deepest", "#0  depth (n=2)", "#1", "depth (n=3)", "#2", "main", "= 0\n"];
        gdb.debug(&sandbox, &script).expect(&texts);
    }
}

#[test]
fn restart_goes_to_a_checkpoint_in_either_direction_and_watchpoints_follow() {
    let sandbox = overrun();
    let script = "checkpoint\nlast account.balance\ncheckpoint\ninfo checkpoints\nwatch counter
                  restart 1\nprint counter\nrestart 2\nprint slot\nhandle SIGUSR1 nostop\ncontinue
                  delete checkpoint 1\nrestart 1";
    for gdb in Gdb::BOTH {
        let texts = [
            "Checkpoint 1",
            "Checkpoint 2",
            "2\t1:",
            "remember",
            "= 200001",
            "= 4\n",
            "Old value = 0\nNew value = 1\n",
            "no checkpoint 1",
        ];
        gdb.run(&sandbox, &["debug"], script).expect(&texts);
    }
}

#[test]
fn at_takes_a_printed_moment_a_time_or_a_name() {
    let sandbox = overrun();
    let at =
        |moment: &str| Gdb::SYSTEM.run(&sandbox, &["debug", "--at", moment], "when\nprint line[0]");
    let inside = Gdb::SYSTEM.debug(&sandbox, "last counter\nwhen").moments().remove(0);
    at(&inside).expect(&["// in bump", &inside]);

    let events = sandbox.backspin(&["events", "--json"]).expect_status(0).out();
    let mut events =
        events.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let read = events.rfind(|event| event["name"] == "read").unwrap();
    at(read["moment"].as_str().unwrap()).expect(&["= 104"]);
    at(read["time"].as_str().unwrap()).expect(&["= 104"]);
    at("start").expect(&["1:0\n", "= 0"]);
    at("end").expect(&["// crashes"]);

    for wrong in ["yesterday", "9:1", "1:99999", "2001-01-01T00:00:00Z"] {
        sandbox
            .backspin(&["debug", "--batch", "--at", wrong])
            .expect_status(2)
            .expect_message(&["moment|time"]);
    }
}
