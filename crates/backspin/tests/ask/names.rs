//! Questions that mean nothing.

use crate::subject::Subject;

#[test]
fn an_unknown_or_ambiguous_name_gets_the_nearest_and_a_mistake_its_cause() {
    let subject = Subject::recorded("kinds.cpp", &["-O0"]);
    let (deep, long) = (format!("{}1", "(".repeat(100)), "1+".repeat(600));
    for (question, words) in [
        (&["history", "lables"][..], &["no variable `lables`", "shop::labels"][..]),
        (&["history", "count"], &["ambiguous", "shop::count", "yard::count"]),
        (&["history", "held"], &["relay::held"]),
        (&["print", "relay", "hled"], &["nearest: held"]),
        (&["print", "weigh", "this->nmae"], &["no field `nmae`", "nearest: name"]),
        (&["print", "wiegh"], &["no function", "shop::Item::weigh"]),
        (&["calls", "chek"], &["nearest: check"]),
        (&["print", "kidns.cpp:3"], &["no source file", "kinds.cpp"]),
        (&["print", "kinds.cpp:999"], &["no code at or after"]),
        (&["print", "relay", "n +"], &["a value is missing"]),
        (&["print", "relay", "n = 1"], &["can't be changed"]),
        (&["print", "relay", "check(1)"], &["can't be called"]),
        (&["print", "relay", "held + 1"], &["not a number"]),
        (&["print", "relay", "(nothing *) n"], &["no type `nothing`"]),
        (&["print", "relay", "$rxa"], &["rax"]),
        (&["print", "relay", "n@100000"], &["32 KiB"]),
        (&["print", "relay", &deep], &["nested"]),
        (&["print", "relay", &long], &["1024 bytes"]),
        (&["history", "$rax"], &["--at"]),
    ] {
        let refused =
            subject.ask(question[0], &question[1..]).expect_status(2).expect_message(words);
        assert!(refused.stdout.is_empty(), "{refused}");
    }
}

#[test]
fn the_statics_of_two_files_are_told_apart_by_the_file() {
    let other = crate::support::sandbox::input("ask/namesake.c");
    let subject = Subject::recorded("effects.c", &[&other]);
    let refused = subject.ask("history", &["resized"]).expect_status(2);
    refused.expect_message(&["'effects.c'::resized", "'namesake.c'::resized"]);
    assert_eq!(subject.values(&["'effects.c'::resized"]), ["0", "1"]);
    assert_eq!(subject.printed(&["resize", "resized", "'namesake.c'::resized"]), ["0, 77"]);
}

#[test]
fn recorded_text_drives_no_terminal() {
    let subject = Subject::build("sums.c", &["-O0"]);
    subject.record(&[], &["1\x1b]0;title\x07\u{202e}", "0", "0"]).expect_status(0);
    let shown = subject.ask("print", &["main", "argv[1]"]).expect_status(0).out();
    assert!(shown.ends_with("\"1\\033]0;title\\a\\u202e\"\n"), "{shown:?}");
}
