//! `guard`, `save` and `status`.

use super::incident;
use crate::args::{Format, Guard};
use crate::error::{Error, Status};
use crate::launch::{launcher, plain_launcher};
use crate::streams::{self, Report};
use crate::{engine, show};
use fleet::Location;
use guard::{Kind, Membership, Options, Running, Stored};
use pack::Recipients;
use serde_json::{Value, json};
use std::path::Path;
use supervisor::host;

/// How many kinds of failure are printed. JSON has them all.
const MAX_KINDS: usize = 20;

pub fn guard(args: Guard) -> Status {
    let Guard {
        dir,
        window,
        budget,
        check,
        check_every,
        watchdog,
        on_output,
        on_incident,
        restart,
        quarantine,
        fleet,
        encrypt_to,
        checkpoints,
        cpu,
        command,
    } = args;
    fleet.iter().try_for_each(Location::check)?;
    let recipients = Recipients::read(&encrypt_to)?;
    let options = Options {
        dir: dir.dir,
        command,
        window,
        budget: budget.0,
        on_output,
        checkpoint_every: checkpoints.checkpoint_every,
        cpu: cpu.level,
        check,
        check_every,
        watchdog,
        on_incident,
        restart,
        quarantine,
        fleet: fleet.map(|location| Membership { location, recipients }),
        say: streams::say,
    };
    Ok(guard::guard(&options, engine::executable()?, &plain_launcher()?)?.shell_status())
}

pub fn save(dir: &Path, output: &Path) -> Status {
    Ok(guard::save(dir, output, &launcher()?).map(|()| 0)?)
}

pub fn status(dir: &Path, format: Format) -> Status {
    let (status, mut report) = (guard::status(dir)?, Report::new());
    if format.json { report.json(&json(&status)) } else { print(&status, &mut report) }?;
    report.finish().map(|()| 0)
}

/// The seconds that the window holds.
fn held(running: &Running) -> f64 {
    running.health.since.map_or(0.0, |since| show::seconds(host::now().saturating_sub(since)))
}

fn print(status: &guard::Status, report: &mut Report) -> Result<(), Error> {
    let mut field = |name: &str, value: String| report.line(&format!("{name:<11}{value}"));
    let [used, incidents] = [status.bytes, status.incident_bytes].map(show::size);
    match &status.running {
        None => {
            let left = if status.has_leftover {
                "; `save` or the next guard recovers its window"
            } else {
                ""
            };
            let silent = "it doesn't answer, so it may be stopped".into();
            field("guard", if status.is_silent { silent } else { format!("not running{left}") })?;
            field("disk", format!("{used}, of which {incidents} is incidents"))?;
        }
        Some(running @ Running { health, .. }) => {
            field("guard", format!("running since {}", show::time(running.started)))?;
            let down = if running.is_restarting { "about to be restarted" } else { "not running" };
            let program = running.pid.map_or(down.into(), |pid| format!("process {pid}"));
            field(
                "program",
                format!(
                    "{program}, after {}",
                    show::count(running.restarts, "restart", "restarts")
                ),
            )?;
            let checkpoints = show::count(health.checkpoints, "checkpoint", "checkpoints");
            let (asked, held) = (show::seconds(running.window), held(running));
            let cut = if health.is_cut && held < asked { ", for lack of room" } else { "" };
            let window = format!("{held:.0} s of the {asked} s asked for{cut}, with {checkpoints}");
            let window =
                if health.since.is_some() { window } else { "waiting for a checkpoint".into() };
            field(
                "window",
                health.suspended.as_ref().map_or(window, |why| format!("suspended: {why}")),
            )?;
            field(
                "disk",
                format!(
                    "{used} of {}, of which {incidents} is incidents",
                    show::size(running.budget)
                ),
            )?;
            let [longest, last] =
                [health.pauses.longest, health.pauses.last].map(|it| 1000.0 * show::seconds(it));
            let pauses = format!(
                "{}, the longest {longest:.1} ms and the last {last:.1} ms",
                health.pauses.count
            );
            field("pauses", if health.pauses.count == 0 { "none".into() } else { pauses })?;
            running
                .quarantined
                .iter()
                .try_for_each(|request| field("quarantine", request.clone()))?;
        }
    }
    let stored = status.kinds.iter().map(|(_, stored)| stored.len()).sum::<usize>();
    let counted = status.kinds.iter().map(|(kind, _)| kind.count).sum::<u64>();
    field("incidents", format!("{counted} counted, {stored} stored"))?;
    for (kind, stored) in status.kinds.iter().rev().take(MAX_KINDS) {
        report.line("")?;
        let times = show::count(kind.count, "time", "times");
        report.line(&format!("{times}, last at {}: {}", show::time(kind.last), kind.why))?;
        kind.input.iter().try_for_each(|input| report.line(&format!("  after {input}")))?;
        stored.iter().try_for_each(|it| {
            report.line(&format!("  {}", status.incidents.join(&it.name).display()))
        })?;
        if stored.is_empty() {
            report.line("  not stored")?;
        }
    }
    Ok(())
}

fn json(status: &guard::Status) -> Value {
    let kind = |(kind, stored): &(Kind, Vec<Stored>)| {
        let paths =
            stored.iter().map(|it| status.incidents.join(&it.name).to_string_lossy().into_owned());
        json!({
            "reason": kind.reason,
            "why": kind.why,
            "count": kind.count,
            "first": show::exact_time(kind.first),
            "last": show::exact_time(kind.last),
            "input": kind.input.as_ref().map(incident::input_json),
            "recordings": paths.collect::<Value>(),
        })
    };
    let (running, health) = (status.running.as_ref(), status.running.as_ref().map(|it| &it.health));
    json!({
        "running": running.is_some(),
        "pid": running.and_then(|it| it.pid),
        "restarts": running.map(|it| it.restarts),
        "window_seconds": running.map(held),
        "suspended": health.and_then(|it| it.suspended.as_ref()),
        "checkpoints": health.map(|it| it.checkpoints),
        "last_checkpoint_bytes": health.and_then(|it| it.added),
        "pauses": health.map(|it| it.pauses.count),
        "longest_pause_seconds": health.map(|it| show::seconds(it.pauses.longest)),
        "quarantined": running.map(|it| it.quarantined.len()),
        "budget_bytes": running.map(|it| it.budget),
        "bytes": status.bytes,
        "incident_bytes": status.incident_bytes,
        "incidents": status.kinds.iter().map(kind).collect::<Value>(),
    })
}
