//! What `explore` says of a search and of a find.

use crate::show::{self, count};
use explore::{Coverage, Ending, Explanation, Find, Options, Standing};
use recording::folder::{Frame, Text};
use std::path::Path;

/// How many rows that are only a thread's waiting or ending are shown on each side of one that is
/// more.
const CONTEXT: usize = 2;
const MAX_THREADS: usize = 16;
const MAX_FUNCTION: usize = 40;

fn schedules(number: u64) -> String {
    count(number, "schedule", "schedules")
}

fn preemptions(number: u32) -> String {
    if number == 0 {
        "no preemption".into()
    } else {
        count(number.into(), "preemption", "preemptions")
    }
}

fn up_to(bound: u32) -> String {
    format!("{}{}", if bound == 0 { "" } else { "up to " }, preemptions(bound))
}

fn rate(coverage: &Coverage) -> f64 {
    coverage.schedules as f64 / coverage.elapsed.as_secs_f64().max(1e-3)
}

pub fn progress(program: &Text, coverage: &Coverage) -> String {
    let covered =
        coverage.bound.map(|bound| format!(", all with {}", up_to(bound))).unwrap_or_default();
    let name = String::from_utf8_lossy(program.file_name());
    format!("{}, {:.0} a second{covered}: {name}", schedules(coverage.schedules), rate(coverage))
}

/// The statement of what was covered.
pub fn coverage(program: &Text, coverage: &Coverage, options: &Options) -> Vec<String> {
    let (program, total, seconds) =
        (show::word(program), schedules(coverage.schedules), coverage.elapsed.as_secs_f64());
    let mut lines = vec![match coverage.ending {
        Some(Ending::Found) => {
            return vec![format!(
                "schedule {} of {program} fails, after {seconds:.2} s; shrinking it",
                coverage.schedules
            )];
        }
        _ if coverage.threads == 1 && coverage.schedules == 1 => {
            let forks = "a process that it forks is searched only if it executes a test".into();
            let passes = format!("{program} passes, and starts no thread");
            return [passes].into_iter().chain(coverage.has_children.then_some(forks)).collect();
        }
        Some(Ending::Interrupted) => {
            format!("interrupted: no failure in {total} of {program}, in {seconds:.2} s")
        }
        _ => format!("no failure in {total} of {program}, in {seconds:.2} s"),
    }];
    let enumerated =
        format!("{} run, {} pruned as equivalent", coverage.enumerated, coverage.pruned);
    let covered = match coverage.bound {
        _ if coverage.is_whole => Some(format!("covered: every fair schedule ({enumerated})")),
        bound => bound.map(|bound| {
            format!("covered: every fair schedule with {} ({enumerated})", up_to(bound))
        }),
    };
    let has_claim = covered.is_some();
    lines.push(covered.unwrap_or("covered: a sample, and no bound on preemptions in full".into()));
    if has_claim {
        lines.push("assumed: sequential consistency, this input, and no races through the C library, in the kernel or between processes".into());
    }
    if let (part, count @ 2..) = (options.shard.0 + 1, options.shard.1.get()) {
        lines.push(format!(
            "that is of part {part} of {count}, and holds for all if each part says so"
        ));
    }
    for (names, limit) in [(&options.preempt_in, "only"), (&options.no_preempt_in, "nowhere")] {
        lines.extend(
            (!names.is_empty())
                .then(|| format!("threads were preempted {limit} in {}", names.join(", "))),
        );
    }
    if has_claim && !coverage.is_all_watched {
        lines.push(
            "not every schedule was watched for races, so places to preempt may be missing".into(),
        );
    }
    if let Some(call) = coverage.effect {
        lines.push(format!(
            "schedules ran one at a time, since the test's {call} could disturb another"
        ));
    }
    if coverage.has_children {
        lines.push("the processes that it started were not searched; name a program among them with --only".into());
    }
    if coverage.leaves_files {
        lines.push(
            "files that schedules made were left in place, since they may be the only copies"
                .into(),
        );
    }
    if coverage.cut > 0 {
        lines.push(format!("{} ran too long, and had to be given up", schedules(coverage.cut)));
    }
    if coverage.unconfirmed > 0 {
        lines.push(format!(
            "{} failed, but passed when run again alone",
            schedules(coverage.unconfirmed)
        ));
    }
    if coverage.strays > 0 {
        lines.push(format!(
            "{} did not repeat the start of an earlier one",
            schedules(coverage.strays)
        ));
    }
    lines.extend(
        coverage.difference.iter().map(|difference| format!("the first time, {difference}")),
    );
    lines
}

fn place(frame: Option<&Frame>) -> String {
    let Some(frame) = frame else { return String::new() };
    let file = frame.file.as_deref().map(|file| file.rsplit('/').next().unwrap_or(file).to_owned());
    let shorten = |name: &String| match name.char_indices().nth_back(MAX_FUNCTION) {
        Some((start, _)) => format!("...{}", &name[start..]),
        None => name.clone(),
    };
    Frame { file, function: frame.function.as_ref().map(shorten), ..frame.clone() }.to_string()
}

pub fn find(find: &Find, folder: &Path, explanation: &Explanation) -> Vec<String> {
    let proof = match find.is_fewest {
        _ if find.preemptions == 0 => String::new(),
        true => ", the fewest that do it".into(),
        false => format!(", down from {}", find.first_preemptions)
            .repeat(usize::from(find.first_preemptions > find.preemptions)),
    };
    let mut lines = vec![format!(
        "{} has {}, with {}{proof}",
        show::word(&find.program),
        find.failure,
        preemptions(find.preemptions)
    )];
    let rows = &explanation.rows;
    let is_shown = |index: usize| {
        rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)]
            .iter()
            .any(|row| row.is_key)
    };
    let mut table = vec![["NOTE", "THREAD", "WHERE", "WHAT"].map(String::from)];
    for (index, row) in rows.iter().enumerate() {
        if is_shown(index) {
            table.push([
                row.note.to_string(),
                row.thread.to_string(),
                place(row.place.as_ref()),
                row.what.clone(),
            ]);
        } else if index == 0 || is_shown(index - 1) {
            table.push(["...", "", "", ""].map(String::from));
        }
    }
    let threads = explanation.threads.iter().take(MAX_THREADS);
    let threads: Vec<_> = threads
        .map(|Standing { thread, what, place: frame }| {
            [String::new(), thread.to_string(), place(frame.as_ref()), what.clone()]
        })
        .collect();
    let width = table.iter().chain(&threads).map(|row| row[2].chars().count()).max().unwrap_or(0);
    let line = |[note, thread, place, what]: &[String; 4]| {
        format!("{note:>4}  {thread:>6}  {place:width$}  {what}").trim_end().to_owned()
    };
    lines.extend(table.iter().map(line));
    if !threads.is_empty() {
        lines.push("in the end:".into());
        lines.extend(threads.iter().map(line));
    }
    if explanation.threads.len() > MAX_THREADS {
        lines.push(format!("and {} more threads", explanation.threads.len() - MAX_THREADS));
    }
    if explanation.left_out > 0 {
        lines.push(format!("switches with no note: {}", explanation.left_out));
    }
    lines.push(format!("recorded in {}", folder.display()));
    lines
        .push("hint: `backspin debug` opens it at the failure, and `--at NOTE` at a switch".into());
    lines
}
