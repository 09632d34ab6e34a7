//! Lays messages out in a column for each party, so that every arrow points down or across. Only
//! the order within each party decides that, since their clocks may disagree.

use recording::moment::Moment;
use serde_json::{Value, json};
use std::collections::VecDeque;

/// The messages that led to a moment.
pub struct Exchange {
    /// Who sent or read any.
    pub parties: Vec<Party>,
    /// In any order.
    pub messages: Vec<Message>,
}

/// A process, or someone of whom there is no recording.
#[derive(PartialEq, Eq)]
pub struct Party {
    /// Its program or its address.
    pub name: String,
    /// What else tells it from others.
    pub detail: String,
    /// The command that debugs it, to which `--at` can be added.
    pub debug: Option<String>,
    /// Whether it is of the recording that is shown.
    pub is_own: bool,
}

/// A read, and its write.
pub struct Message {
    /// The write.
    pub from: End,
    /// The read.
    pub to: End,
    /// What it says.
    pub text: String,
    /// Whether that write is only the likeliest.
    pub is_inferred: bool,
}

/// One of those.
pub struct End {
    /// The index of its party.
    pub party: usize,
    /// When it was, if its party is recorded.
    pub moment: Option<Moment>,
    /// Its place among its party's.
    pub order: u64,
    /// Its time, which only decides between messages that nothing else orders.
    pub time: u64,
}

/// The rows of each message's write and read.
fn rows(Exchange { parties, messages }: &Exchange) -> Vec<[usize; 2]> {
    let end = |(index, side): (usize, usize)| [&messages[index].from, &messages[index].to][side];
    let mut all: Vec<_> = (0..messages.len()).flat_map(|it| [(it, 0), (it, 1)]).collect();
    all.retain(|&it| end(it).moment.is_some());
    all.sort_by_key(|&it| (end(it).order, end((it.0, 1)).order));
    let mut queues = vec![VecDeque::new(); parties.len()];
    all.into_iter().for_each(|it| queues[end(it).party].push_back(it));
    let (mut rows, mut next) = (vec![[None; 2]; messages.len()], 0);
    // The last end that was placed, whose read may share its row.
    let mut last = None;
    loop {
        let heads = queues.iter().filter_map(|queue| queue.front().copied());
        let rank = |&(index, side): &(usize, usize)| match (side, rows[index][0]) {
            (1, Some(_)) => 0,
            (1, None) if messages[index].from.moment.is_some() => 2,
            _ => 1,
        };
        let Some((index, side)) = heads.min_by_key(|it| (rank(it), end(*it).time)) else { break };
        queues[end((index, side)).party].pop_front();
        let Message { from, to, .. } = &messages[index];
        let is_level = last == Some((index, 0)) && from.party != to.party;
        next += usize::from(!is_level);
        (rows[index][side], last) = (Some(next - 1), Some((index, side)));
    }
    let known =
        |[write, read]: [Option<usize>; 2]| [write.or(read), read].map(|it| it.unwrap_or(0));
    rows.into_iter().map(known).collect()
}

/// The parties from left to right: as the chain that ends in the last message passes them, and then
/// the others. `placed` is in the order of the writes' rows.
fn columns(placed: &[([usize; 2], &Message)]) -> Vec<usize> {
    let last = placed.iter().max_by_key(|it| it.0[1]);
    let chain = std::iter::successors(last, |([write, _], message)| {
        let heard =
            placed.iter().filter(|it| it.1.to.party == message.from.party && it.0[1] < *write);
        heard.max_by_key(|it| it.0[1])
    });
    let mut order = Vec::new();
    for (_, Message { from, to, .. }) in Vec::from_iter(chain).into_iter().rev().chain(placed) {
        for party in [from.party, to.party] {
            order.extend((!order.contains(&party)).then_some(party));
        }
    }
    order
}

pub fn json(exchange: &Exchange) -> Value {
    let mut placed: Vec<_> = rows(exchange).into_iter().zip(&exchange.messages).collect();
    placed.sort_by_key(|it| it.0);
    let order = columns(&placed);
    let end = |end: &End, row: usize| {
        let column = order.iter().position(|&it| it == end.party);
        json!({ "party": column, "moment": end.moment, "row": row })
    };
    let message = |([write, read], it): ([usize; 2], &Message)| {
        let (from, to) = (end(&it.from, write), end(&it.to, read));
        json!({ "from": from, "to": to, "text": it.text, "isInferred": it.is_inferred })
    };
    let messages: Value = placed.into_iter().map(message).collect();
    let party = |it: &Party| json!({ "name": it.name, "detail": it.detail, "debug": it.debug, "isOwn": it.is_own });
    let parties: Value = order.iter().map(|&it| party(&exchange.parties[it])).collect();
    json!({ "parties": parties, "messages": messages })
}

#[cfg(test)]
mod tests {
    use super::*;
    use recording::process::LogId;

    #[test]
    fn no_arrow_points_up_however_wrong_the_clocks_are() {
        // The second party's clock is far behind, and its two messages cross the first's.
        let end = |party: usize, order| {
            let moment = Some(Moment::at_event(LogId(1), order));
            End { party, moment, order, time: [1000, 0][party] + order }
        };
        let message = |from, to| Message { from, to, text: String::new(), is_inferred: false };
        let party =
            || Party { name: String::new(), detail: String::new(), debug: None, is_own: false };
        let messages = vec![
            message(end(1, 3), end(0, 3)),
            message(end(0, 1), end(1, 2)),
            message(end(1, 1), end(0, 2)),
        ];
        assert_eq!(
            rows(&Exchange { parties: vec![party(), party()], messages }),
            [[3, 3], [1, 1], [0, 2]]
        );
    }
}
