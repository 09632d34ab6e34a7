//! Generates the tables of `docs/compatibility.md` from the rows.

use std::{env, fs};

use backspin_linux::calls::{Arg, Call, Commands, SUBJECTS, Support, errno_name};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/compatibility.md");
const MARKER: &str = "<!-- The rest of this page is generated from the rows. -->\n";
const REWRITE: &str = "BACKSPIN_UPDATE_DOCS";

fn commands_of(row: &Call) -> Option<&'static Commands> {
    row.args.iter().find_map(|arg| match arg {
        Arg::Command(commands) => Some(*commands),
        _ => None,
    })
}

/// Rows that share their support share a line.
fn table(title: &str, heading: &str, rows: Vec<(String, Support)>) -> String {
    let mut lines: Vec<(Support, Vec<String>)> = Vec::new();
    for (name, support) in rows {
        match lines.iter_mut().find(|(shared, _)| *shared == support) {
            Some((_, names)) => names.push(name),
            None => lines.push((support, vec![name])),
        }
    }
    lines.sort_by_key(|(support, _)| match support {
        Support::Recorded => 0,
        Support::Emulated(_) => 1,
        Support::Refused(_) => 2,
    });
    let mut table = format!("\n### {title}\n\n| Support | {heading} |\n|---|---|\n");
    for (support, names) in lines {
        let support = match support {
            Support::Recorded => "Recorded".to_owned(),
            Support::Emulated(how) => format!("Emulated: {how}"),
            Support::Refused(refusal) => {
                let manner = if refusal.quiet { " quietly" } else { "" };
                let errno = errno_name(refusal.errno).unwrap();
                format!("Refused{manner} with `{errno}`: {}", refusal.reason)
            }
        };
        table += &format!("| {support} | {} |\n", names.join(", "));
    }
    table
}

/// Where unlisted commands are recorded, only the exceptions are worth naming.
fn command_rows(commands: &Commands, prefix: &str) -> Vec<(String, Support)> {
    let mut rows = Vec::new();
    for row in commands.rows {
        if let Some(inner) = commands_of(row) {
            rows.extend(command_rows(inner, &format!("{} ", row.name)));
        } else if row.support != commands.otherwise.support {
            rows.push((format!("`{prefix}{}`", row.name), row.support));
        }
    }
    rows
}

fn generate() -> String {
    let mut page = String::from("\n## Calls\n");
    for subject in SUBJECTS {
        let rows = subject.calls.iter().map(|call| (format!("`{}`", call.name), call.support));
        page += &table(subject.title, "Calls", rows.collect());
    }
    page += "\n## Commands\n\nThese calls are recorded or refused according to their command.\n";
    for call in SUBJECTS.iter().flat_map(|subject| subject.calls) {
        if let (Support::Recorded, Some(commands)) = (call.support, commands_of(call)) {
            let mut rows = command_rows(commands, "");
            rows.push(("all others".to_owned(), commands.otherwise.support));
            page += &table(&format!("`{}`", call.name), "Commands", rows);
        }
    }
    page
}

#[test]
fn the_compatibility_page_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, _) = page.split_once(MARKER).expect("the page has lost its marker");
    let current = format!("{prose}{MARKER}{}", generate());
    if env::var_os(REWRITE).is_some() {
        fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "docs/compatibility.md is stale: run again with {REWRITE}=1");
    }
}
