//! `calls`.

use crate::subject::{C_BUILDS, RUST_BUILDS, Subject, text};
use serde_json::{Value, json};

/// The calls of these functions in the tree, each with its depth, its arguments' values and its
/// end.
fn outline(subject: &Subject, functions: &[&str]) -> Vec<String> {
    let line = |call: &Value| {
        let arguments: Vec<_> = call["args"].as_object().unwrap().values().map(text).collect();
        let end = if call["ending"] == "returned" { &call["result"] } else { &call["ending"] };
        format!(
            "{} {}({}) {}",
            call["depth"],
            text(&call["function"]),
            arguments.join(", "),
            text(end)
        )
    };
    subject
        .rows("calls", &[])
        .iter()
        .filter(|it| functions.iter().any(|name| it["function"] == *name))
        .map(line)
        .collect()
}

#[test]
fn tail_calls_jumps_and_signals_keep_the_tree_true() {
    #[rustfmt::skip]
    let expected = [
        "1 jumper(1) 6", "2 leaf(2) 6",
        "1 even(2) 1", "2 odd(1) 1", "3 even(0) 1",
        "1 dive(1) left", "2 dive(0) left", "1 dive(1) left", "2 dive(0) left",
        "1 interrupted() 3", "2 raise() ", "3 on_signal(10) ", "4 leaf(10) 30", "2 leaf(1) 3",
    ];
    for flags in C_BUILDS {
        let subject = Subject::recorded("flow.c", flags);
        let functions =
            ["jumper", "leaf", "even", "odd", "dive", "interrupted", "raise", "on_signal"];
        assert_eq!(outline(&subject, &functions), expected, "{flags:?}");
        assert!(outline(&subject, &["compare"])[0].starts_with("2 compare("));
        let leaves = subject.rows("calls", &["leaf"]);
        assert_eq!(
            leaves.iter().map(|it| text(&it["result"])).collect::<Vec<_>>(),
            ["6", "30", "3"]
        );
        assert_eq!(subject.rows("calls", &[])[2]["tail"], flags[0] == "-O2");
    }
}

#[test]
fn an_exception_ends_the_calls_that_it_passes() {
    for flags in C_BUILDS {
        let subject = Subject::recorded("kinds.cpp", flags);
        #[rustfmt::skip]
        let expected = [
            "1 relay(0) 40", "2 check(0) 0", "1 relay(1) left", "2 check(1) left",
            "1 relay(2) 42", "2 check(2) 2", "1 relay(3) left", "2 check(3) left",
        ];
        assert_eq!(outline(&subject, &["relay", "check"]), expected, "{flags:?}");
        assert!(
            text(&subject.rows("calls", &["greet"])[0]["result"]).starts_with("\"hello a name")
        );
    }
}

#[test]
fn results_are_read_as_each_language_returns_them() {
    let result =
        |subject: &Subject, function| text(&subject.rows("calls", &[function])[0]["result"]);
    for flags in C_BUILDS {
        let subject = Subject::recorded("flow.c", flags);
        assert_eq!(result(&subject, "make_pair"), "{whole = 5, real = 1.5}");
        assert_eq!(result(&subject, "make_wide"), "{all = {1, 2, 3, 4}}");
        assert!(result(&subject, "copy").ends_with(" \"text\""));
        assert!(outline(&subject, &["copy"])[0].ends_with(" \"text\""));
    }
    for flags in RUST_BUILDS {
        let subject = Subject::recorded("kinds.rs", flags);
        assert_eq!(result(&subject, "split"), "(4, 10.5)");
        assert_eq!(result(&subject, "kinds::name"), "\"number 7\"");
        assert_eq!(result(&subject, "draw"), "core::option::Option<u32>::Some(9)");
    }
}

#[test]
fn buffered_output_counts_where_it_was_printed_and_not_where_it_left() {
    let output = |call: &Value| {
        let actions = call["io"].as_array().unwrap().iter();
        actions.map(|it| format!("{}:{}", it["fd"], text(&it["data"]))).collect::<String>()
    };
    for flags in [C_BUILDS[0], &["-O2", "-D_FORTIFY_SOURCE=2"], &["-O2", "-static"]] {
        let subject = Subject::build("flow.c", flags);
        subject.record(&[], &["chatter"]).expect_status(0);
        let tree = subject.rows("calls", &[]);
        let lines =
            (0..500).map(|line| format!("1:line {line} of a text that fills several buffers\n"));
        for (function, expected) in [
            ("greet", vec!["1:hello you\n".to_owned(), "1:hello all\n".into()]),
            ("flush", vec![String::new()]),
            ("complain", vec!["2:oh dear\n".into()]),
            ("direct", vec!["1:raw\n".into()]),
            ("chatter", lines.collect()),
        ] {
            let in_tree = tree.iter().filter(|it| it["function"] == function);
            assert_eq!(in_tree.map(output).collect::<Vec<_>>(), expected, "{flags:?}");
            assert_eq!(
                subject.rows("calls", &[function]).iter().map(output).collect::<Vec<_>>(),
                expected
            );
        }
        assert_eq!(tree[0]["io"].as_array().unwrap().len(), 504);
    }
}

#[test]
fn the_text_is_a_tree_and_a_calls_moment_opens_it() {
    let subject = Subject::recorded("flow.c", &["-O0"]);
    let shown = subject.ask("calls", &[]).expect_status(0).out();
    let texts = [
        "   jumper(n=1) = 6\n",
        "     leaf(n=2) = 6\n",
        "dive(depth=0) <left",
        "> printf(1, \"hello you\\n\") = 10\n",
    ];
    assert!(texts.iter().all(|it| shown.contains(it)), "{shown}");
    let call = subject.rows("calls", &["odd"]).remove(0);
    assert_eq!(call["caller"]["function"], "even");
    assert!(subject.by_gdb(&call["moment"], &["$pc"])[0].ends_with("<odd>"));
}

#[test]
fn a_call_that_outlasts_very_many_others_is_listed_when_it_ends() {
    let subject = Subject::build("changes.c", &["-O2"]);
    subject.record(&[], &["210000"]).expect_status(0);
    let shown = subject.ask("calls", &[]).expect_status(0).out();
    let lines: Vec<_> = shown.lines().filter(|it| it.contains("run(")).collect();
    assert!(
        lines[0].ends_with("run(count=210000) ...")
            && lines[1].contains("... run(count=210000) = "),
        "{lines:?}"
    );
    assert_eq!(shown.matches(" mix(").count(), 210_000);
}

#[test]
fn with_no_dwarf_it_goes_by_symbols_and_with_no_symbols_by_addresses() {
    let subject = Subject::build("changes.c", &["-O2", "-g0", "-no-pie"]);
    subject.record(&[], &[]).expect_status(0);
    assert_eq!(subject.values(&["counter"]), ["5", "6", "106"]);
    let calls = subject.rows("calls", &["nest"]);
    assert_eq!((&calls[0]["args"]["rdi"], &calls[0]["result"]), (&json!("2"), &json!("112")));
    let address = format!("0x{}", text(&calls[0]["moment"]).split_once('@').unwrap().1);

    subject.sandbox.run(&["strip", "program"]).expect_status(0);
    subject.record(&[], &[]).expect_status(0);
    assert_eq!(subject.printed(&[&format!("*{address}"), "$edi"]), ["2", "1", "0"]);
    let by_address = subject.rows("calls", &[&address]);
    assert_eq!(
        (by_address.len(), text(&by_address[2]["function"])),
        (3, format!("program+{address}"))
    );
    assert!(subject.rows("calls", &[]).iter().any(|it| it["function"] == "pthread_create"));
}

#[test]
fn a_function_that_is_only_inlined_is_said_to_be() {
    let subject = Subject::recorded("changes.c", &["-O2"]);
    subject
        .ask("calls", &["twice"])
        .expect_status(0)
        .expect_message(&["inlined at 2 places", "print"]);
}
