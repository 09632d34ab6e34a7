//! Files of suppressions.

use crate::subject::{Subject, lines};
use std::fs;

fn write(subject: &Subject, name: &str, bytes: impl AsRef<[u8]>) {
    fs::write(subject.sandbox.work().join(name), bytes).unwrap();
}

#[test]
fn a_race_is_suppressed_by_function_file_module_or_variable() {
    let subject = Subject::build("racy.c", &["-O2"]);
    subject.record(&["global"]);
    for line in
        ["race:worker", "race:races/*.c$", "race:^program$", "race:^stats$", "race_top:main"]
    {
        write(&subject, "known", line);
        subject
            .run(&["--suppressions", "known"])
            .expect_status(0)
            .expect_message(&["1 suppressed"]);
    }
    write(
        &subject,
        "known",
        "# race:worker\nrace:^work$\nrace:hits\nrace_top:_start\nmutex:main\n",
    );
    assert_eq!(subject.races(&["--suppressions", "known"]).len(), 1);
}

#[test]
fn files_from_windows_add_up_and_leave_other_races_alone() {
    let subject = Subject::build("racy.c", &["-O2"]);
    let script = "./program global; ./program heap; ./program locks";
    subject.sandbox.record(&["sh", "-c", script]).expect_status(0);
    let wide = "\u{feff}race:stats\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    write(&subject, "wide", wide.collect::<Vec<_>>());
    write(&subject, "marked", "\u{feff}race:counter  # harmless\r\n");
    let races = subject.races(&["--suppressions", "wide", "--suppressions", "marked"]);
    assert_eq!(races.iter().map(lines).collect::<Vec<_>>(), [subject.marked("heap")]);
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let subject = Subject::build("racy.c", &[]);
    write(&subject, "known", "race:worker\n\nworker\n");
    let refused = subject.record(&["global"]).run(&["--suppressions", "known"]).expect_status(125);
    refused.expect_message(&["known, line 3", "`worker`", "race:"]);
    subject
        .run(&["--suppressions", "missing"])
        .expect_status(125)
        .expect_message(&["read missing"]);
}
