//! The heavy calls inside a suspect, with a count of the others.

use super::Answer;
use crate::ask::calls::plan::{Aim, Planner};
use crate::ask::{ALL, Asker, Error, Question};
use protocol::enquiry::{Enquiry, Sample, What, survivors};
use protocol::steer::Position;
use recording::process::LogId;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::rc::Rc;
use timeline::History;
use values::Modules;

/// A call is heavy if it has this share of the calls that are left.
const SHARE: u64 = 20_000;
/// Past so many calls, those with no heavy one inside are only counted.
const MAX_NODES: usize = 200_000;
/// A call that was right is not replayed closely again if it has so many.
const WORTH_SKIPPING: u64 = 10_000;

/// One call.
#[derive(Clone, Debug)]
pub struct Node {
    pub function: Rc<str>,
    pub entry: u64,
    pub thread: u32,
    /// When it was entered, and when it was about to return or was found to have been left.
    pub at: Position,
    pub end: Position,
    pub has_returned: bool,
    /// How many calls it is, with those inside it, and how many of those are only counted here.
    weight: u64,
    omitted: u64,
    parent: usize,
}

/// Its first node stands for all that was replayed, and each comes after its parent.
pub struct Tree {
    nodes: Vec<Node>,
    /// No lighter call is in it.
    pub least: u64,
    pub has_one_thread: bool,
}

/// What the answers so far have shown.
pub struct Known<'k> {
    pub suspect: Option<&'k Node>,
    pub judged: &'k HashMap<Position, Answer>,
    pub trusted: BTreeSet<Rc<str>>,
    /// Right calls during which nothing else happened.
    pub skipped: Vec<&'k Node>,
}

/// What is left inside a suspect.
pub struct Survey {
    /// How many calls, and how many of those are only counted.
    pub left: u64,
    omitted: u64,
    /// The call to ask about, and how many are left in it.
    pub best: Option<Node>,
    in_best: u64,
    /// The calls that nobody knew about.
    pub unknown: BTreeSet<Position>,
}

impl Survey {
    /// How heavy the calls of a new tree should be, if one is needed in place of that of `least`.
    pub fn finer(&self, least: u64, is_fresh: bool) -> Option<u64> {
        let finer = (self.left / SHARE).max(1);
        match self.best {
            _ if self.omitted == 0 => None,
            Some(_) => (self.in_best < self.left / 4 && finer <= least / 2).then_some(finer),
            None if least > 1 => Some(finer.min(least / 16).max(1)),
            None => (!is_fresh).then_some(1),
        }
    }
}

/// How heavy the calls of the first tree are. A call and its return take about two ticks.
pub fn first_least(history: &History) -> Result<u64, Error> {
    let [start, end] = timeline::total_work(history.recording(), history.stretch().log)?;
    Ok((end.saturating_sub(start) / (2 * SHARE)).max(1))
}

struct Grower<'g, 'a> {
    planner: Planner<'g, 'a>,
    judged: &'g HashMap<Position, Answer>,
    least: u64,
    nodes: Vec<Node>,
    threads: BTreeMap<u32, Vec<Open>>,
    /// For each thread that was started, the calls in progress then, outermost first.
    births: HashMap<u32, Vec<usize>>,
}

struct Open {
    rsp: u64,
    /// Its node, unless it is inside a call that was right.
    index: Option<usize>,
    has_spawned: bool,
}

impl Tree {
    pub fn grow(
        asker: &Asker,
        history: &mut History,
        known: Known,
        least: u64,
    ) -> Result<Self, Error> {
        let Known { suspect, judged, trusted, mut skipped } = known;
        let (at, end) = suspect.map_or((ALL.start, ALL.end), |it| (it.at, it.end));
        let root = Node {
            function: "".into(),
            entry: 0,
            thread: 0,
            at,
            end,
            has_returned: false,
            weight: 0,
            omitted: 0,
            parent: 0,
        };
        let planner = Planner::new(asker, Aim::Weights(trusted, least));
        let (threads, births) = Default::default();
        let mut grower = Grower { planner, judged, least, nodes: vec![root], threads, births };
        skipped.retain(|it| it.has_returned && it.weight >= WORTH_SKIPPING && it.end <= end);
        skipped.sort_by_key(|it| it.at);
        let mut from = at;
        for (to, next) in skipped.iter().map(|it| (it.at, it.end)).chain([(end, end)]) {
            if from < to {
                asker.sweep(history, from..to, true, &mut grower)?;
                from = next;
            }
        }
        let has_one_thread = grower.threads.len() <= 1 && grower.births.is_empty();
        Vec::from_iter(grower.threads.keys().copied())
            .into_iter()
            .for_each(|it| grower.close(it, 0, |_| (end, false)));
        Ok(Self { nodes: grower.nodes, least, has_one_thread })
    }

    /// `suspect` is where that call began.
    pub fn survey(
        &self,
        suspect: Option<Position>,
        judged: &HashMap<Position, Answer>,
        trusted: &BTreeSet<Rc<str>>,
    ) -> Survey {
        let nodes = &self.nodes;
        let top = nodes.iter().rposition(|it| Some(it.at) == suspect).unwrap_or(0);
        let mut is_inside = vec![false; nodes.len()];
        is_inside[top] = true;
        for (index, node) in nodes.iter().enumerate().skip(top + 1) {
            is_inside[index] =
                is_inside[node.parent] && judged.get(&node.at) != Some(&Answer::Right);
        }
        let is_open = |index: usize| {
            index != top
                && !judged.contains_key(&nodes[index].at)
                && !trusted.contains(&nodes[index].function)
        };
        let (mut left, inside) =
            (vec![0; nodes.len()], (top..nodes.len()).filter(|&it| is_inside[it]));
        for index in inside.clone().rev() {
            left[index] += nodes[index].omitted + u64::from(is_open(index));
            if index != top {
                left[nodes[index].parent] += left[index];
            }
        }
        // The suspect itself is one of the calls that may be at fault.
        let best = inside
            .clone()
            .filter(|&it| is_open(it))
            .min_by_key(|&it| (2 * left[it]).abs_diff(left[top] + 1));
        let unknown = inside
            .clone()
            .map(|it| nodes[it].at)
            .filter(|it| judged.get(it) == Some(&Answer::Unknown));
        Survey {
            left: left[top],
            omitted: inside.clone().map(|it| nodes[it].omitted).sum(),
            best: best.map(|it| nodes[it].clone()),
            in_best: best.map_or(0, |it| left[it]),
            unknown: unknown.collect(),
        }
    }
}

impl Grower<'_, '_> {
    /// The node that takes what `thread` does now.
    fn current(&self, thread: u32) -> Option<usize> {
        self.threads.get(&thread).and_then(|it| it.last()).map_or(Some(0), |it| it.index)
    }

    /// Ends all but the first `count` calls of `thread`. `end` tells when, and whether by a return.
    fn close(&mut self, thread: u32, count: usize, end: impl Fn(u64) -> (Position, bool)) {
        while let Some(open) =
            self.threads.get_mut(&thread).filter(|it| it.len() > count).and_then(Vec::pop)
        {
            let Some(index) = open.index else { continue };
            let node = &mut self.nodes[index];
            (node.end, node.has_returned) = end(open.rsp);
            let (weight, mut parent) = (node.weight, node.parent);
            if parent == 0 {
                // A thread's work belongs to the innermost call that started it and outlasts that
                // work.
                let starters = self.births.get(&thread).into_iter().flatten().rev();
                parent =
                    starters.copied().find(|&it| self.nodes[it].end == Position::END).unwrap_or(0);
                self.nodes[index].parent = parent;
            }
            self.nodes[parent].weight += weight;
            let is_light = weight < self.least || self.nodes.len() > MAX_NODES;
            if is_light && index + 1 == self.nodes.len() && !open.has_spawned {
                self.nodes.pop();
                self.nodes[parent].omitted += weight;
            }
        }
    }
}

impl Question for Grower<'_, '_> {
    fn plan(&mut self, modules: &Modules) -> Result<Enquiry, values::Error> {
        self.planner.plan(modules)
    }

    fn sample(&mut self, _: LogId, &Sample { at, thread, what, .. }: &Sample) -> ControlFlow<()> {
        let current = self.current(thread);
        match what {
            What::Enter { function, rsp, .. }
                if let Some(traced) = self.planner.traced.get(function as usize) =>
            {
                let frames = self.threads.entry(thread).or_default();
                let top = frames.last().filter(|it| it.rsp == rsp).and_then(|it| it.index);
                if top.is_none_or(|it| self.nodes[it].entry != traced.entry) {
                    let parent = current.filter(|_| self.judged.get(&at) != Some(&Answer::Right));
                    frames.push(Open {
                        rsp,
                        index: parent.map(|_| self.nodes.len()),
                        has_spawned: false,
                    });
                    let (function, entry, end) =
                        (Rc::clone(&traced.name), traced.entry, Position::END);
                    let node = |parent| Node {
                        function,
                        entry,
                        thread,
                        at,
                        end,
                        has_returned: false,
                        weight: 1,
                        omitted: 0,
                        parent,
                    };
                    self.nodes.extend(parent.map(node));
                }
            }
            What::Leave { line, results } => {
                let count =
                    self.threads.get(&thread).map_or(0, |it| survivors(it, line, |it| it.rsp));
                self.close(thread, count, |rsp| {
                    (at, results.is_some() && rsp.wrapping_add(1) == line)
                });
            }
            What::Omitted(count) if let Some(index) = current => {
                let (node, count) = (&mut self.nodes[index], count.min(1 << 40));
                (node.weight, node.omitted) = (node.weight + count, node.omitted + count);
            }
            What::System { result, .. } if let Ok(child) = u32::try_from(result) => {
                let frames = self.threads.entry(thread).or_default();
                frames.iter_mut().for_each(|it| it.has_spawned = true);
                self.births.insert(child, frames.iter().filter_map(|it| it.index).collect());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
