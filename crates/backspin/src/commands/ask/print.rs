//! `print`.

use super::{Session, line};
use crate::args::questions::Print;
use crate::error::Status;
use crate::{select, streams};
use inspect::print::Query;
use serde_json::json;

pub fn print(args: &Print) -> Status {
    let session = Session::new(&args.asking, select::open(&args.asking.source)?, None)?;
    let Print { location, expressions, condition, .. } = args;
    let (query, mut has_hit) = (
        Query { logs: &session.logs, location, expressions, condition: condition.as_deref() },
        false,
    );
    let has_lost_condition = session.ask(|asker| {
        asker.print(&query, &mut |hit| {
            has_hit = true;
            if args.asking.format.json {
                return session.json(&json!({
                    "moment": hit.moment,
                    "values": hit.values,
                    "thread": hit.thread,
                    "function": hit.location.function,
                }));
            }
            let all = expressions
                .iter()
                .zip(&hit.values)
                .map(|(name, value)| format!("{name} = {value}"));
            let text = all.reduce(|all, next| all + ", " + &next).or_else(|| line(hit.location));
            session.row(hit.moment, hit.thread, text.as_deref().unwrap_or(location))
        })
    })?;
    if has_lost_condition {
        streams::say(
            "the condition is optimised out in a copy of that code, whose hits are left out",
        );
    } else if !has_hit {
        let when = if condition.is_some() { " while the condition holds" } else { "" };
        streams::say(&format!("{location} is never reached{when}"));
    }
    Ok(0)
}
