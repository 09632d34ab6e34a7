//! The tutorial's commands print what it says.

use crate::support::sandbox::{BACKSPIN, Sandbox};
use regex::Regex;
use std::fs;
use std::path::Path;

/// `text` without what differs from run to run: moments, addresses, ids and spacing.
fn steady(text: &str) -> String {
    let changing = Regex::new(r"\d+:\d+(\+\d+)?(@[0-9a-f]+)?( +\d+)?|0x[0-9a-f]{6,}").unwrap();
    changing.replace_all(text, "_").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_command_prints_the_lines_that_follow_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (page, sandbox) =
        (fs::read_to_string(root.join("docs/tutorial.md")).unwrap(), Sandbox::new());
    sandbox.run(&["cp", "-R", root.join("examples").to_str().unwrap(), "."]).expect_status(0);
    let path = format!("PATH={}:/usr/bin:/bin", Path::new(BACKSPIN).parent().unwrap().display());
    let blocks = page.split("```console").skip(1).map(|it| it.split_once("```").unwrap().0);
    let commands: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(commands.len() > 10);
    for (command, expected) in commands.iter().map(|it| it.split_once('\n').unwrap_or((it, ""))) {
        let shown = sandbox
            .run(&["env", &path, "bash", "-c", &format!("exec 2>&1; {command}; echo status $?")])
            .out();
        let is_failure =
            ["status 2\n", "status 125\n", "status 127\n"].iter().any(|it| shown.ends_with(it));
        let (all, mut at) = (steady(&shown), 0);
        for part in expected.lines().flat_map(|line| line.split('…')).map(steady) {
            let found = all[at..]
                .find(&part)
                .unwrap_or_else(|| panic!("`{command}` lacks `{part}`:\n{shown}"));
            at += found + part.len();
        }
        assert!(!is_failure, "{command}:\n{shown}");
    }
}
