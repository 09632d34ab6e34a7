//! `view`.

use super::events::description_at;
use crate::args::{Source, View};
use crate::error::{Error, Kind, Status};
use crate::launch::{cores, explain, launcher, launcher_for};
use crate::{select, show, streams};
use recording::folder::{Home, Recording, Text};
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::{Command, Stdio};
use std::{env, thread};
use supervisor::memory;
use timeline::Means;
use view::{Caption, Server, Subject, Words};

pub fn view(args: View) -> Status {
    let mut recording = select::open(&args.source)?;
    // Only a pack brings attached files, whatever the journal says.
    recording.is_received |= !recording.attachments.is_empty();
    // What the page would otherwise have to complain of.
    launcher_for(&recording, &args.source)?;
    recording.check_lengths()?;
    select::symbols(&args.symbols)?;
    args.source_map.iter().try_for_each(|(_, to)| require_mapped(to))?;

    let processes = recording.processes();
    let (process, mut failure) = select::subject(&recording, &processes, &args.process, None)?;
    select::logs(&recording, &processes[process])?;
    if failure.is_none() && args.process.process.is_some() {
        failure = recording.failures(&processes)?.0;
    }
    let caption = |it| Caption { command: show::process(it), fate: show::fate(&it.fate) };
    let why = recording.incident.as_ref().map(|incident| incident.why.clone());
    let words = Words {
        command: show::short_command(&recording.header.command),
        processes: processes.iter().map(caption).collect(),
        failure: why.or(failure.map(|it| show::cause(it.cause))).unwrap_or_default(),
        debug: debug_command(&recording, &args),
        event: description_at,
        error: |recording, error| explain(recording, error).cause().into(),
    };
    let port = args.port.unwrap_or(0);
    let server = Server::bind(port).map_err(|error| {
        Error::new(Kind::Failed, format!("can't listen on port {port}: {error}"))
            .hint("give another --port, or none for a free one")
    })?;
    streams::say(&format!("serving {}, until Ctrl-C", server.url()));
    open_browser(&server.launch_url());
    let View { source: Source { trust, .. }, symbols, source_map, .. } = args;
    let launcher = Box::new(move || {
        launcher().map(|it| it.trusting(trust)).map_err(|error| error.cause().into())
    });
    let means = Means { memory: memory::total() / 8, slots: cores() };
    let subject = Subject {
        recording,
        processes,
        process,
        failure,
        symbols,
        source_map,
        means,
        launcher,
        words,
    };
    let Err(error) = server.serve(subject);
    Err(Error::new(Kind::Failed, format!("can't go on serving: {error}"))
        .hint("check the limits on processes and open files with `ulimit -a`"))
}

fn require_mapped(to: &Path) -> Result<(), Error> {
    to.metadata().map(drop).map_err(|error| {
        Error::new(Kind::Failed, format!("can't read {}: {error}", to.display()))
            .hint("--source-map takes FROM=TO, where TO is on this machine")
    })
}

/// What opens the same recording in a debugger, from any folder, but for its moment.
fn debug_command(recording: &Recording, args: &View) -> String {
    let absolute = |path: &Path| path::absolute(path).unwrap_or(path.into());
    let folder = absolute(recording.folder());
    let is_at_home = Home::from_environment().is_some_and(|it| Some(it.path()) == folder.parent());
    let name =
        folder.file_name().filter(|it| is_at_home && !it.as_encoded_bytes().starts_with(b"-"));
    let mut words =
        vec!["backspin".into(), "debug".into(), Text::from(name.unwrap_or(folder.as_os_str()))];
    let bases = select::bases(&args.source.base).unwrap_or_default();
    for (flag, paths) in
        [("--base", &bases), ("--identity", &args.source.identity), ("--symbols", &args.symbols)]
    {
        words.extend(paths.iter().flat_map(|path| [flag.into(), Text::from(&absolute(path))]));
    }
    for (from, to) in &args.source_map {
        let pair = [from.as_os_str(), absolute(to).as_os_str()].join("=".as_ref());
        words.extend(["--source-map".into(), Text::from(&pair)]);
    }
    words.extend(args.source.trust.then(|| "--trust".into()));
    show::command(&words)
}

/// The browser gets a group of its own, so that Ctrl-C spares it.
fn open_browser(url: &str) {
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].map(env::var_os);
    if io::stderr().is_terminal() && has_display.iter().flatten().any(|it| !it.is_empty()) {
        let mut open = Command::new("xdg-open");
        open.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if let Ok(mut opener) = open.process_group(0).spawn() {
            thread::spawn(move || opener.wait());
        }
    }
}
