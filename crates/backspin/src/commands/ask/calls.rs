//! `calls`.

use super::{Session, line};
use crate::args::questions::Calls;
use crate::error::Status;
use crate::{select, show, streams};
use inspect::calls::{Action, Call, Ending, Item};
use serde_json::{Map, Value, json};
use std::ops::ControlFlow;

/// Deeper calls are indented no further.
const MAX_DEPTH: usize = 40;

pub fn calls(args: &Calls) -> Status {
    let session = Session::new(&args.asking, select::open(&args.asking.source)?, None)?;
    let mut has_call = false;
    let inlined = session.ask(|asker| {
        asker.calls(&session.logs, args.function.as_deref(), &mut |item| {
            has_call = true;
            if args.asking.format.json {
                let (Item::Call(call) | Item::Ended(call)) = item else {
                    return ControlFlow::Continue(());
                };
                return session.json(&call_json(&session, &call));
            }
            let (text, call) = match item {
                Item::Action(thread, depth, action) => {
                    return session.row(
                        action.moment,
                        thread,
                        &format!("{}> {}", indent(depth), action.text),
                    );
                }
                Item::Call(call) => (describe(&call), call),
                Item::Begun(call) => (format!("{} ...", heading(&call)), call),
                Item::Ended(call) => (format!("... {}", describe(&call)), call),
            };
            let from = line(&call.caller).filter(|_| args.function.is_some() && !call.is_tail);
            let note = if call.is_tail {
                Some("a tail call".into())
            } else {
                from.map(|it| format!("from {it}"))
            };
            let note = note.map(|it| format!("  ({it})")).unwrap_or_default();
            session.row(call.moment, call.thread, &format!("{}{text}{note}", indent(call.depth)))
        })
    })?;
    match &args.function {
        Some(function) if inlined > 0 => {
            let places = show::count(inlined as u64, "place", "places");
            streams::say(&format!(
                "{function} is inlined at {places}, where it has no calls; `print` sees those too"
            ));
        }
        Some(function) if !has_call => streams::say(&format!("{function} is never called")),
        None if !has_call => streams::say("none of the program's own functions is called"),
        _ => {}
    }
    Ok(0)
}

fn indent(depth: usize) -> String {
    let mark = if depth > MAX_DEPTH { format!("[{depth}] ") } else { String::new() };
    "  ".repeat(depth.min(MAX_DEPTH)) + &mark
}

fn heading(call: &Call) -> String {
    let list = |all: &Vec<(_, String)>| {
        all.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    };
    format!("{}({})", call.function, call.arguments.as_ref().map_or("...".into(), list))
}

/// A call with its arguments and its result.
pub fn describe(call: &Call) -> String {
    match &call.ending {
        Ending::Returned(_, Some(result)) => format!("{} = {result}", heading(call)),
        Ending::Returned(_, None) => heading(call),
        Ending::Left => format!("{} <left without returning>", heading(call)),
        Ending::Unfinished => format!("{} <unfinished>", heading(call)),
    }
}

pub(super) fn call_json(session: &Session, call: &Call) -> Value {
    let arguments = call
        .arguments
        .iter()
        .flatten()
        .map(|(name, value)| (name.to_string(), value.as_str().into()));
    let (ending, end, result) = match &call.ending {
        Ending::Returned(end, result) => ("returned", Some(end), result.as_deref().unwrap_or("")),
        Ending::Left => ("left", None, ""),
        Ending::Unfinished => ("unfinished", None, ""),
    };
    let action = |it: &Action| {
        json!({
            "moment": it.moment,
            "call": it.name,
            "fd": it.descriptor,
            "data": String::from_utf8_lossy(&it.data),
            "result": it.result,
            "text": it.text,
        })
    };
    json!({
        "moment": call.moment,
        "function": &*call.function,
        "args": arguments.collect::<Map<_, _>>(),
        "result": result,
        "io": call.actions.iter().map(|it| action(it)).collect::<Value>(),
        "more_io": call.more_actions,
        "ending": ending,
        "end": end,
        "thread": call.thread,
        "depth": call.depth,
        "tail": call.is_tail,
        "caller": { "function": call.caller.function, "file": session.file(&call.caller), "line": call.caller.line },
    })
}
