//! `history`.

use crate::subject::{C_BUILDS, RUST_BUILDS, Subject, text};

#[test]
fn each_change_has_its_thread_its_line_and_a_moment_at_which_gdb_sees_it() {
    for flags in C_BUILDS {
        let subject = Subject::recorded("changes.c", flags);
        let [own, other] = <[_; 2]>::try_from(subject.rows("history", &["counter"])).unwrap();
        assert!(own["previous"] == "5" && other["previous"] == "6", "{own} {other}");
        for (change, value) in [(&own, "6"), (&other, "106")] {
            assert!(change["value"] == value && change["function"] == "add", "{change}");
            assert!(
                change["line"] == subject.line("adds")
                    && text(&change["file"]).ends_with("/changes.c")
            );
            assert_eq!(subject.by_gdb(&change["moment"], &["counter"]), [value]);
        }
        assert!(own["thread"] != other["thread"]);
        assert!(subject.ask("history", &["counter"]).out().contains(" 5  (at first)\n"));
        let still = subject.ask("history", &["laps", "--json"]).expect_status(0);
        assert!(still.expect_message(&["it is 0 throughout"]).stdout.is_empty());
    }
}

#[test]
fn what_the_kernel_or_a_library_writes_is_put_down_to_the_line_that_called_it() {
    let subject = Subject::recorded("changes.c", &["-O0"]);
    let changes = subject.rows("history", &["line"]);
    let (read, filled) = (&changes[0], changes.last().unwrap());
    assert!(text(&read["value"]).starts_with("\"abc") && read["syscall"] == "read", "{read}");
    assert!(read["function"] == "main" && read["line"] == subject.line("reads"), "{read}");
    assert!(text(&filled["value"]).starts_with("\"xxc") && filled["syscall"].is_null(), "{filled}");
    assert!(filled["within"] == "memset" && filled["line"] == subject.line("fills"), "{filled}");
    assert!(subject.ask("history", &["line"]).out().contains("with the system call read"));
}

#[test]
fn a_field_an_element_an_address_and_what_a_moving_pointer_leads_to_are_followed() {
    for flags in C_BUILDS {
        let subject = Subject::recorded("changes.c", flags);
        assert_eq!(subject.values(&["table.slots[2]"]), ["0", "8"]);
        assert_eq!(subject.values(&["table.slots[0]@2"]), ["{0, 0}", "{1, 0}", "{4, 0}"]);
        assert_eq!(subject.values(&["head->value"])[1..], ["1", "2", "7"]);
        let pointer = subject.printed(&["main", "(long) &counter"]).remove(0);
        let address = format!("{:#x}", pointer.parse::<u64>().unwrap());
        for expression in
            [address.clone(), format!("*{address}"), format!("*(unsigned char *) {address} + 0")]
        {
            assert_eq!(subject.values(&[&expression]), ["5", "6", "106"], "{expression}");
        }
    }
}

#[test]
fn a_local_is_followed_through_one_call_in_registers_and_in_memory() {
    for flags in C_BUILDS {
        let subject = Subject::recorded("changes.c", flags);
        let calls = subject.rows("calls", &["collatz"]);
        let longer = calls.iter().find(|it| it["args"]["n"] == "6").unwrap();
        let values = subject.values(&["n", "--at", &text(&longer["moment"])]);
        assert_eq!(values, ["6", "3", "10", "5", "16", "8", "4", "2", "1"], "{flags:?}");

        // Neither the calls that it makes nor those that use its stack afterwards count.
        assert_eq!(subject.values(&["nest::own"])[1..], ["2", "12", "112"], "{flags:?}");
        let inner = text(&subject.rows("calls", &["nest"])[1]["moment"]);
        assert_eq!(subject.values(&["own", "--at", &inner])[1..], ["1", "11", "111"], "{flags:?}");
    }
}

#[test]
fn a_call_that_is_left_by_a_jump_ends_its_locals_history() {
    let subject = Subject::recorded("flow.c", &["-O0"]);
    assert_eq!(subject.values(&["dive::depth"]), ["1"]);
}

#[test]
fn a_local_of_the_failing_stack_needs_no_moment() {
    let subject = Subject::build("../debug/overrun.c", &["-O0"]);
    subject.record(&[], &[]).expect_status(139);
    assert_eq!(subject.values(&["got"]).last().unwrap(), "3");
}

#[test]
fn until_gives_the_first_moment_at_which_a_condition_holds() {
    let subject = Subject::recorded("changes.c", &["-O2"]);
    assert_eq!(subject.values(&["level", "--until", "level > 2.0"]), ["2.25"]);
    assert_eq!(subject.values(&["counter", "--until", "head && head->value == 2"]), ["106"]);
    assert_eq!(subject.values(&["counter", "--until", "counter > 0"]), ["5"]);
    let never = subject.ask("history", &["counter", "--until", "counter < 0"]).expect_status(0);
    assert!(never.expect_message(&["never holds"]).stdout.is_empty());
}

#[test]
fn checkpoints_are_sampled_and_bisected() {
    let subject = Subject::build("changes.c", &["-O2"]);
    subject.sandbox.record_with_checkpoints("5ms", &["./program", "30000000"]).expect_status(0);
    let checkpoints = subject.sandbox.json(&["info"])["checkpoints"].take();
    let samples = subject.rows("history", &["laps", "--sample"]);
    assert!(samples.len() == checkpoints.as_array().unwrap().len());
    let middle = &samples[samples.len() / 2];
    assert_eq!(subject.by_gdb(&middle["moment"], &["laps"]), [text(&middle["value"])]);

    let until = ["laps", "--until", "milestones > 400"];
    let found = subject.rows("history", &[&until[..], &["--monotonic"]].concat());
    assert_eq!(
        (found[0]["value"].as_str(), &found),
        (Some("20000000"), &subject.rows("history", &until))
    );
    // What holds only for a while is missed, so most of history can't have been replayed.
    let early = ["laps", "--until", "milestones == 2 || milestones > 590"];
    assert_eq!(subject.values(&early), ["50000"]);
    assert_eq!(subject.values(&[&early[..], &["--monotonic"]].concat()), ["29500000"]);
}

#[test]
fn rusts_and_cpps_variables_are_followed_by_their_paths() {
    for flags in RUST_BUILDS {
        let subject = Subject::recorded("kinds.rs", flags);
        let changes = subject.rows("history", &["DRAWN + 0"]);
        assert_eq!(
            changes.iter().map(|it| text(&it["value"])).collect::<Vec<_>>(),
            ["1", "3", "6"]
        );
        assert_eq!(changes[1]["function"], "kinds::Drawing::draw");
    }
    for flags in C_BUILDS {
        let subject = Subject::recorded("kinds.cpp", flags);
        assert_eq!(subject.values(&["Item::made"]), ["3", "4", "5"]);
        assert_eq!(subject.values(&["yard::count"]), ["0", "40", "82"]);
    }
}

#[test]
fn a_pack_and_a_cut_answer_as_the_recording_does() {
    let subject = Subject::recorded("changes.c", &["-O2"]);
    let whole = subject.rows("history", &["table.before"]);
    let from = text(&subject.rows("history", &["line"])[0]["moment"]);
    subject.sandbox.backspin(&["pack", "--from", &from, "-o", "cut"]).expect_status(0);
    let cut = subject
        .sandbox
        .backspin(&["history", "cut", "table.before", "--json"])
        .expect_status(0)
        .out();
    let cut: Vec<serde_json::Value> = cut.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!((cut.len(), &cut), (10, &whole));
}
