//! Systematic search with iterative preemption bounding (Musuvathi and Qadeer, 2007).
//!
//! A schedule *replays* the start of an earlier one, turns off where another thread could have gone
//! on, and from there *records* a run with no preemption. Each choice that it passes is a branch to
//! *search* later. Those with the fewest preemptions go first. A branch is pruned if a run with no
//! more preemptions has been in a state with the same happens-before graph.
//!
//! It sees conflicts only between the steps that the engine shows it, and not inside the C runtime.

use super::order::Graph;
use crate::repeat::Precedent;
use hashbrown::HashMap;
use protocol::explore::Outcome;
use schedule::{Op, Script, Step, mix};
use std::collections::VecDeque;
use std::num::NonZero;
use std::rc::Rc;

/// The most branches that wait, and the most states that are remembered: a few hundred megabytes.
const MAX_BRANCHES: usize = 2 << 20;
const MAX_STATES: usize = 8 << 20;

/// A schedule to try.
pub struct Branch {
    /// The run that it repeats, and for how many steps. The first has none.
    pub from: Option<(Rc<Precedent>, usize)>,
    thread: u32,
    preempts: bool,
    preemptions: u32,
    /// Names the state after its turn, if that is known.
    key: Option<NonZero<u64>>,
}

impl Branch {
    pub fn script(&self) -> Script {
        let Some((precedent, steps)) = &self.from else { return Script::default() };
        let mut script = precedent.script.prefix(*steps as u64);
        script.push(self.thread, self.preempts);
        script
    }
}

/// The branches with one number of preemptions.
#[derive(Default)]
struct Level {
    waiting: VecDeque<Branch>,
    running: u64,
}

pub struct Chess {
    bound: u32,
    shard: (u64, NonZero<u64>),
    /// Whether equivalent schedules are left out. Only a test would have them all.
    prunes: bool,
    levels: Vec<Level>,
    waiting: usize,
    /// The fewest preemptions with which each state, and each way into one, has been met.
    met: HashMap<u64, u32>,
    /// The fewest preemptions of a branch that was dropped, or could not be followed.
    lost: Option<u32>,
    pub schedules: u64,
    pub pruned: u64,
}

impl Chess {
    pub fn new(bound: Option<u32>, shard: (u64, NonZero<u64>)) -> Self {
        let first = Branch { from: None, thread: 0, preempts: false, preemptions: 0, key: None };
        let levels = vec![Level { waiting: [first].into(), running: 0 }];
        let (met, lost, schedules, pruned) = Default::default();
        Self {
            bound: bound.unwrap_or(u32::MAX),
            shard,
            prunes: true,
            levels,
            waiting: 1,
            met,
            lost,
            schedules,
            pruned,
        }
    }

    /// Notes that `key` has been met, and says whether that is news.
    fn meet(&mut self, key: u64, preemptions: u32) -> bool {
        let is_new = !self.prunes || self.met.get(&key).is_none_or(|&least| preemptions < least);
        if is_new && self.met.len() < MAX_STATES {
            self.met.insert(key, preemptions);
        }
        is_new
    }

    /// The next branch, unless there is none until a running one has ended.
    pub fn next(&mut self) -> Option<Branch> {
        loop {
            let branch = self.levels.iter_mut().find_map(|level| level.waiting.pop_front())?;
            self.waiting -= 1;
            if branch.key.is_none_or(|key| self.meet(key.get(), branch.preemptions)) {
                self.levels[branch.preemptions as usize].running += 1;
                return Some(branch);
            }
            self.pruned += 1;
        }
    }

    /// `branch` did not repeat the run that it came from.
    pub fn abandon(&mut self, branch: &Branch) {
        self.levels[branch.preemptions as usize].running -= 1;
        self.lose(branch.preemptions);
    }

    fn lose(&mut self, preemptions: u32) {
        self.lost = Some(self.lost.map_or(preemptions, |lost| lost.min(preemptions)));
    }

    /// `branch` has run. `is_site` tells the steps that other shards may not know of.
    pub fn absorb(&mut self, branch: &Branch, outcome: &Outcome, is_site: impl Fn(u64) -> bool) {
        let Branch { preemptions, .. } = *branch;
        self.levels[preemptions as usize].running -= 1;
        self.schedules += 1;
        let (steps, precedent) = (&outcome.steps, Rc::new(Precedent::of(outcome)));
        if outcome.script.steps() > steps.len() as u64 || outcome.end == protocol::explore::End::Cut
        {
            self.lose(preemptions);
        }
        let first = branch.from.as_ref().map_or(0, |from| from.1 + 1);
        let (mut graph, mut pending, mut ordinal) = (Graph::default(), Pending::new(steps), 0);
        for (index, step) in steps.iter().enumerate() {
            let after = |graph: &Graph, thread, op: &Op| {
                mix(graph.sum.wrapping_add(graph.hash(thread, op)), u64::from(thread) + 1)
            };
            if index >= first {
                let goes_on = index > 0 && steps[index - 1].thread == step.thread;
                if !self.meet(
                    mix(graph.sum, if goes_on { !u64::from(step.thread) } else { 0 }),
                    preemptions,
                ) {
                    return;
                }
                let others = step
                    .free
                    .iter()
                    .map(|it| (it, false))
                    .chain(step.costly.iter().map(|it| (it, true)));
                for (thread, preempts) in others {
                    // A shard has the schedules that first leave the plain one at some of its
                    // choices.
                    if branch.from.is_none()
                        && mix(ordinal, thread.into()) % self.shard.1 != self.shard.0
                    {
                        continue;
                    }
                    let key =
                        pending.op(thread).and_then(|op| NonZero::new(after(&graph, thread, op)));
                    let (from, preemptions) =
                        (Some((Rc::clone(&precedent), index)), preemptions + u32::from(preempts));
                    self.queue(Branch { from, thread, preempts, preemptions, key });
                }
                self.meet(after(&graph, step.thread, &step.op), preemptions);
            }
            graph.add(step.thread, &step.op);
            pending.pass(step.thread);
            ordinal += u64::from(!is_site(step.op.site));
        }
    }

    fn queue(&mut self, branch: Branch) {
        let is_met = |key: NonZero<u64>| {
            self.met.get(&key.get()).is_some_and(|&least| least <= branch.preemptions)
        };
        if branch.preemptions > self.bound {
            self.levels.resize_with(self.levels.len().max(self.bound as usize + 2), Level::default);
        } else if self.prunes && branch.key.is_some_and(is_met) {
            self.pruned += 1;
        } else if self.waiting >= MAX_BRANCHES {
            self.lose(branch.preemptions);
        } else {
            let level = branch.preemptions as usize;
            self.levels.resize_with(self.levels.len().max(level + 1), Level::default);
            self.levels[level].waiting.push_back(branch);
            self.waiting += 1;
        }
    }

    /// The fewest preemptions of which some schedule is not covered, unless all within the bound
    /// are.
    pub fn frontier(&self) -> Option<u32> {
        let open = (0..)
            .zip(&self.levels)
            .find(|(_, level)| level.running > 0 || !level.waiting.is_empty());
        open.map(|it| it.0).into_iter().chain(self.lost).min()
    }

    /// Whether it has nothing left to run or to wait for.
    pub fn is_spent(&self) -> bool {
        self.waiting == 0 && self.levels.iter().all(|level| level.running == 0)
    }

    /// Whether there are schedules beyond its bound.
    pub fn is_bounded(&self) -> bool {
        self.levels.len() - 1 > self.bound as usize
    }
}

/// What each thread does next in a run.
struct Pending<'a> {
    /// Each thread's steps, last first.
    by_thread: Vec<Vec<&'a Op>>,
}

impl<'a> Pending<'a> {
    fn new(steps: &'a [Step]) -> Self {
        let mut by_thread =
            vec![Vec::new(); steps.iter().map(|it| it.thread as usize + 1).max().unwrap_or(0)];
        steps.iter().rev().for_each(|step| by_thread[step.thread as usize].push(&step.op));
        Self { by_thread }
    }

    fn op(&self, thread: u32) -> Option<&'a Op> {
        self.by_thread.get(thread as usize)?.last().copied()
    }

    fn pass(&mut self, thread: u32) {
        self.by_thread[thread as usize].pop();
    }
}

#[cfg(test)]
mod tests;
