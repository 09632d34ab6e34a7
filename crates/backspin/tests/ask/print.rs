//! `print`, and how values are shown.

use crate::subject::{C_BUILDS, RUST_BUILDS, Subject, text};

/// Compares the last hit with gdb at its moment.
#[track_caller]
fn expect_as_gdb(subject: &Subject, mark: &str, expressions: &[&str]) {
    let hit = subject
        .rows("print", &[&[subject.place(mark).as_str()], expressions].concat())
        .pop()
        .unwrap();
    let (ours, theirs) =
        (hit["values"].as_array().unwrap(), subject.by_gdb(&hit["moment"], expressions));
    let differences =
        expressions.iter().zip(ours).zip(&theirs).filter(|((_, ours), theirs)| ours != theirs);
    let differences: Vec<_> = differences
        .map(|((name, ours), theirs)| format!("{name}:\n{}\n{theirs}\n", text(ours)))
        .collect();
    assert!(
        differences.is_empty() && theirs.len() == expressions.len(),
        "{}",
        differences.concat()
    );
}

#[test]
fn cs_values_and_expressions_are_as_gdb_prints_them() {
    #[rustfmt::skip]
    let expressions = [
        "letter", "text", "byte", "small", "large", "third", "tenth", "yes", "colour", "mode", "grid",
        "runs", "counted", "first", "*first.next", "nothing", "inside", "action", "mine", "visits",
        "i", "sum", "corner", "scale", "list", "list->next->name", "&grid", "&first.at[1]",
        "grid[1][i]", "*inside + small * 2", "large / 3", "small % 4", "(0 - small) << 2", "byte >> 1",
        "third * 3 < tenth", "tenth * i", "(int) scale", "(char) (letter + 1)", "inside - grid[0]",
        "inside[1]", "*(grid[0] + 2)", "counted[5]@3", "last.level", "first.flag", "!nothing",
        "~small", "i >= 2 && sum != 0", "colour == BLUE", "((struct point *) &grid)->y", "$rsp", "'x'",
    ];
    for flags in C_BUILDS {
        let subject = Subject::recorded("kinds.c", flags);
        expect_as_gdb(&subject, "looks", &expressions);
        assert_eq!(subject.printed(&["main", "huge"]), [(1_u128 << 100).to_string()]);
    }
}

#[test]
fn cpps_values_are_as_gdb_prints_them() {
    let subject = Subject::recorded("kinds.cpp", &["-O0"]);
    let expressions = [
        "this->name",
        "this->size",
        "this->id",
        "total",
        "total + 1",
        "shop::labels",
        "this",
        "name",
        "id",
    ];
    expect_as_gdb(&subject, "weighs", &expressions);
    let place = subject.place("weighs");
    assert_eq!(subject.printed(&[&place, "parts[1]", "shop::labels[1] == \"two\""]), ["2, 1"]);
}

#[test]
fn rusts_values_are_shown_with_their_contents() {
    for flags in RUST_BUILDS {
        let subject = Subject::recorded("kinds.rs", flags);
        let printed =
            subject.printed(&["Drawing::draw", "label", "sizes", "self.origin.1", "sizes[0]"]);
        assert_eq!(printed[1], "\"é\", &[u16](size=2) = {5, 6}, 2, 5");
        let expected = "kinds::Drawing {title: \"number 7\", shapes: Vec(size=3) = {kinds::Shape::Dot, \
                        kinds::Shape::Circle(1.5), kinds::Shape::Box {width: 2, height: 3}}, \
                        origin: (-1, 2), parent: core::option::Option<u32>::Some(9)}";
        assert_eq!(
            subject.printed(&["draw", "*self", "--if", "self.title == \"number 7\""])[2],
            expected
        );
    }
}

#[test]
fn a_line_prints_each_time_that_it_runs_however_the_optimiser_has_copied_and_moved_it() {
    for flags in C_BUILDS {
        let subject = Subject::recorded("changes.c", flags);
        let printed = subject.printed(&[&subject.place("steps"), "n", "steps", "--if", "n > 2"]);
        assert_eq!(printed, ["3, 0", "10, 1", "5, 2", "16, 3", "8, 4", "4, 5"], "{flags:?}");
        for location in ["twice", &subject.place("inlined")] {
            assert_eq!(
                subject
                    .printed(&[location, "half"])
                    .iter()
                    .map(|it| it.parse::<u8>().unwrap())
                    .sum::<u8>(),
                4
            );
        }
    }
}

#[test]
fn what_is_optimised_out_or_unreadable_says_so() {
    let subject = Subject::recorded("changes.c", &["-O2"]);
    let place = subject.place("fills");
    assert_eq!(subject.printed(&[&place, "argv", "argv[0]"]), ["<optimized out>, <optimized out>"]);
    let lost = subject.ask("print", &[&place, "argc", "--if", "argv"]).expect_status(0);
    assert!(lost.expect_message(&["optimised out"]).stdout.is_empty());
    let printed = subject.printed(&["main", "head->value", "1 / table.before"]);
    assert_eq!(
        printed,
        ["<error: Cannot access memory at address 0x8>, <error: Division by zero>"]
    );
}

#[test]
fn floating_point_in_a_condition_leaves_the_programs_own_alone() {
    let subject = Subject::recorded("kinds.c", &["-O0"]);
    // An inexact division would set a flag that the log's checks see.
    let hits = subject.rows("print", &["main", "--if", "argc / 3.0 > 0.1"]);
    assert_eq!(hits.len(), 1);
    assert_eq!(subject.by_gdb(&hits[0]["moment"], &["$mxcsr"]), [0x1f80.to_string()]);
}

#[test]
fn a_line_of_a_library_that_is_loaded_later_and_a_function_of_libc_are_found() {
    let subject = Subject::build("../debug/threads.c", &[]);
    let plugin = crate::support::sandbox::input("debug/plugin.c");
    subject
        .sandbox
        .run(&["gcc", "-g", "-shared", "-fPIC", &plugin, "-o", "plugin.so"])
        .expect_status(0);
    subject.record(&[], &["./plugin.so"]).expect_status(134);
    assert!(
        subject
            .printed(&["plugin", "number"])
            .iter()
            .filter(|it| it.parse::<i64>().is_ok())
            .count()
            > 0
    );
    assert!(subject.printed(&["dlopen", "(char *) $rdi"])[0].ends_with("\"./plugin.so\""));
}

#[test]
fn it_streams_and_ends_quietly_when_nobody_reads() {
    let subject = Subject::build("changes.c", &["-O2"]);
    subject.record(&[], &["100000000"]).expect_status(0);
    let first = subject
        .sandbox
        .run(&["sh", "-c", "$BACKSPIN print latest mix lap | head -2"])
        .expect_status(0);
    assert!(first.out().ends_with("lap = 1\n") && first.stderr.is_empty(), "{first}");
}
