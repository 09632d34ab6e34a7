//! `incidents`.

use super::incident;
use crate::args::Incidents;
use crate::error::{Error, Status};
use crate::streams::{self, Report};
use crate::{remote, show};
use fleet::{Expired, Fleet, Group, Id, Member, Peer, Role};
use inspect::own_frame;
use serde_json::{Value, json};

/// How many earlier incidents of a group are printed. JSON has them all.
const MAX_EARLIER: usize = 3;

pub fn incidents(args: &Incidents) -> Status {
    let fleet = remote::fleet(&args.fleet, &args.identity)?;
    let mut report = Report::new();
    if let Some(age) = args.expire {
        let Expired { incidents, chunks, bytes } = fleet.expire(age)?;
        if args.format.json {
            report.json(&json!({ "incidents": incidents, "chunks": chunks, "bytes": bytes }))?;
        } else {
            let incidents = show::count(incidents, "incident", "incidents");
            streams::say(&format!("deleted {incidents}, and {} of chunks", show::size(bytes)));
        }
        return report.finish().map(|()| 0);
    }
    let groups = fleet.groups()?;
    for (index, group) in groups.iter().enumerate() {
        match (args.format.json, index) {
            (true, _) => report.json(&json(&fleet, group))?,
            (false, 0) => print(&fleet, group, &mut report)?,
            (false, _) => report.line("").and_then(|()| print(&fleet, group, &mut report))?,
        }
    }
    report.finish()?;
    remote::warn_of_unread(&fleet);
    if groups.is_empty() && !args.format.json {
        streams::say(&format!("{} has no incidents", args.fleet));
    }
    Ok(0)
}

fn function(member: &Member) -> Option<&str> {
    own_frame(&member.summary.incident.stacks.first()?.frames)?.function.as_deref()
}

fn print(fleet: &Fleet, group: &Group, report: &mut Report) -> Result<(), Error> {
    let time = group.members.first().map_or(0, |it| it.summary.incident.time);
    report.line(&format!(
        "{}, last at {}",
        show::count(group.count, "time", "times"),
        show::time(time)
    ))?;
    let mut field = |name: &str, value: String| report.line(&format!("  {name:<9}{value}"));
    for member @ Member { id, summary, role, missing } in &group.members {
        let (server, incident) = (&summary.server, &summary.incident);
        let place = function(member).map(|it| format!(", in {it}")).unwrap_or_default();
        let doubt = if relation(role).2 { " (inferred)" } else { "" };
        let asker = |id: &Id| {
            group.members.iter().find(|it| it.id == *id).map_or("", |it| &it.summary.server)
        };
        match role {
            Role::Cause => field("first", format!("{server}: {}{place}", incident.why))?,
            Role::Victim(..) => field("then", format!("{server}: {}{place}{doubt}", incident.why))?,
            Role::Peer(id, _) => {
                field("peer", format!("{server}, which {} had heard from{doubt}", asker(id)))?
            }
        }
        if let (Role::Cause, Some(input)) = (role, &incident.input) {
            field("", format!("after {input}"))?;
        }
        field("", fleet.name(id))?;
        missing.iter().try_for_each(|peer| field("", format!("its peer {peer}")))?;
    }
    for (index, id) in group.earlier.iter().take(MAX_EARLIER).enumerate() {
        field(if index == 0 { "earlier" } else { "" }, fleet.name(id))?;
    }
    match group.earlier.len().checked_sub(MAX_EARLIER) {
        Some(more @ 1..) => field("", format!("and {more} more")),
        _ => Ok(()),
    }
}

/// Its name, the incident that it is tied to, and whether that is only inferred.
fn relation(role: &Role) -> (&'static str, Option<&Id>, bool) {
    match role {
        Role::Cause => ("cause", None, false),
        Role::Victim(id, is_inferred) => ("victim", Some(id), *is_inferred),
        Role::Peer(id, is_inferred) => ("peer", Some(id), *is_inferred),
    }
}

fn json(fleet: &Fleet, group: &Group) -> Value {
    let peer = |it: &Peer| json!({ "peer": it.party, "server": it.server, "fate": it.fate.name() });
    let member = |member: &Member| {
        let (role, of, is_inferred) = relation(&member.role);
        let mut object = incident::json(&member.summary.incident);
        object["recording"] = fleet.name(&member.id).into();
        object["server"] = member.summary.server.as_str().into();
        object["function"] = function(member).into();
        object["role"] = role.into();
        object["of"] = of.map(|id| fleet.name(id)).into();
        object["inferred"] = is_inferred.into();
        object["missing"] = member.missing.iter().map(peer).collect();
        object
    };
    json!({
        "count": group.count,
        "incidents": group.members.iter().map(member).collect::<Value>(),
        "earlier": group.earlier.iter().map(|id| fleet.name(id)).collect::<Value>(),
    })
}
