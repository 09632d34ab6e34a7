//! `ls` and `rm`.

use crate::args::Format;
use crate::error::Status;
use crate::streams::Report;
use crate::{select, show};
use pack::{Identities, Opener};
use recording::folder::{self, Home, Problem, State};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const HEADINGS: [&str; 5] = ["NAME", "STARTED", "SIZE", "OUTCOME", "COMMAND"];

struct Row {
    started: u64,
    cells: [String; 5],
    json: Value,
}

pub fn list(dir: Option<PathBuf>, format: Format) -> Status {
    let folders = match dir {
        Some(dir) => {
            let incidents = folder::list(&dir.join(guard::INCIDENTS)).unwrap_or_default();
            [folder::list(&dir)?, pack::list(&dir), incidents].concat()
        }
        None => match select::home()?.path() {
            home if home.exists() => [folder::list(home)?, pack::list(home)].concat(),
            _ => Vec::new(),
        },
    };
    let mut opener = Opener::new(Vec::new(), Identities::default(), Home::from_environment());
    if folders.iter().any(|path| path.is_file()) {
        opener.offer(&folders);
    }
    let mut rows: Vec<_> = folders.iter().map(|folder| row(&mut opener, folder)).collect();
    rows.sort_by_key(|row| row.started);
    let mut report = Report::new();
    if format.json {
        rows.iter().try_for_each(|row| report.json(&row.json))?;
    } else if !rows.is_empty() {
        let headings = HEADINGS.map(String::from);
        let table = || [&headings].into_iter().chain(rows.iter().map(|row| &row.cells));
        let width = |column: usize| table().map(|cells| cells[column].chars().count()).max();
        let [a, b, c, d] = [0, 1, 2, 3].map(|column| width(column).unwrap_or(0));
        for [name, started, size, outcome, command] in table() {
            let line = format!("{name:a$}  {started:b$}  {size:>c$}  {outcome:d$}  {command}");
            report.line(line.trim_end())?;
        }
    }
    report.finish().map(|()| 0)
}

/// A recording that can't be read is listed too, so that it can be found and deleted.
fn row(opener: &mut Opener, folder: &Path) -> Row {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut json = json!({ "name": name, "recording": folder.to_string_lossy() });
    let opened =
        opener.open(folder).and_then(|it| Ok((it.recording.check_lengths()?, it.recording)));
    let (sizes, recording) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            let state = match error {
                pack::Error::File(folder::Error { problem: Problem::Newer(_), .. }) => "newer",
                pack::Error::File(folder::Error { problem: Problem::Read(_), .. }) => "unreadable",
                pack::Error::MissingBase(..) => "needs a base",
                _ => "damaged",
            };
            json["state"] = state.into();
            json["error"] = error.to_string().into();
            let cells = [&name, "-", "-", state, ""].map(String::from);
            return Row { started: 0, cells, json };
        }
    };
    let header = &recording.header;
    let exit = show::root_exit(&recording, &recording.processes());
    json["state"] = show::state(recording.state).into();
    json["started"] = show::exact_time(header.time).into();
    json["command"] = show::words_json(&header.command);
    json["bytes"] = sizes.total().into();
    let outcome = match (recording.state, exit) {
        _ if let Some(incident) = &recording.incident => incident.reason.name(),
        (State::Finished, Some(exit)) => show::exit(exit),
        (state, _) => show::state(state).into(),
    };
    let (started, size) = (show::time(header.time), show::size(sizes.total()));
    let cells = [name, started, size, outcome, show::short_command(&header.command)];
    Row { started: header.time, cells, json: show::with_exit(json, exit) }
}

pub fn remove(name: &Path) -> Status {
    let path = select::folder(name)?;
    if pack::is_pack(&path) {
        return Ok(std::fs::remove_file(&path)
            .map(|()| 0)
            .map_err(folder::Error::writing(&path))?);
    }
    folder::remove(&path)?;
    if let Some(home) = Home::from_environment() {
        home.sweep();
    }
    Ok(0)
}
