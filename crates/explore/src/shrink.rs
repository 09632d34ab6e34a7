//! Makes a failing schedule as simple as it can be.
//!
//! It tries each preemption alone. Then it drops the end of the script, drops mishaps, and joins
//! each thread's runs within ever smaller windows, for as long as the failure stays. Last, a
//! systematic search looks for the same failure with fewer preemptions. If that ends with none,
//! there are no fewer.

use crate::lanes::Lanes;
use crate::repeat::Precedent;
use crate::search::chess::Chess;
use crate::search::{Coverage, Met, repetition};
use crate::{Error, Failure};
use protocol::explore::{End, Injected, Mishaps, Order, Outcome};
use schedule::{Plan, Recipe, Run, Script};
use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::time::{Duration, Instant};

/// The most schedules, and the longest, for simplifying and then for the systematic search.
const SIMPLIFYING: (u32, Duration) = (3000, Duration::from_secs(10));
const PROVING: (u32, Duration) = (2000, Duration::from_secs(3));

/// How many preemptions are tried alone, at how many passes the last is, and with how many
/// early timeouts.
const HOLDS: usize = 128;
const PASSES: u64 = 64;
const HURRIES: [u32; 5] = [0, 1, 2, 3, 5];

pub struct Shrunk {
    pub order: Order,
    pub is_fewest: bool,
}

struct Shrinker<'a, 'l, 's> {
    lanes: &'a mut Lanes<'l, 's>,
    best: Met,
    tried: HashSet<Script>,
    trials: u32,
    until: Instant,
}

/// Less is simpler.
fn complexity(outcome: &Outcome) -> (u32, usize, usize) {
    (outcome.script.preemptions(), outcome.injected.len(), outcome.script.0.len())
}

pub fn shrink(lanes: &mut Lanes, met: Met, coverage: &Coverage) -> Result<Shrunk, Error> {
    // What a search has covered holds only for the places to preempt that it knew.
    let covered = coverage
        .bound
        .filter(|_| coverage.sites == met.order.sites.len() && met.outcome.injected.is_empty());
    let mut shrinker =
        Shrinker { lanes, best: met, tried: HashSet::new(), trials: 0, until: Instant::now() };
    shrinker.allow(SIMPLIFYING);
    shrinker.drop_end()?;
    shrinker.hold_at_sites()?;
    while shrinker.drop_end()? | shrinker.drop_mishaps()? | shrinker.join_runs()? {}
    shrinker.allow(PROVING);
    let is_fewest = shrinker.prove(covered)?;
    let Met { order, outcome, .. } = shrinker.best;
    let block =
        if let End::Misuse(_, misuse) = &outcome.end { Some(misuse.block.start) } else { None };
    Ok(Shrunk { order: Order { block, ..repetition(&order, &outcome) }, is_fewest })
}

impl Shrinker<'_, '_, '_> {
    fn allow(&mut self, (trials, time): (u32, Duration)) {
        (self.trials, self.until) = (trials, Instant::now() + time);
    }

    fn is_spent(&self) -> bool {
        self.trials == 0
            || Instant::now() >= self.until
            || self.lanes.session.interruption.is_some()
    }

    fn run(&mut self, script: Script, injected: Vec<Injected>) -> Result<Option<Outcome>, Error> {
        self.run_plan(Plan { script, ..Plan::default() }, injected)
    }

    fn run_plan(&mut self, plan: Plan, injected: Vec<Injected>) -> Result<Option<Outcome>, Error> {
        if self.is_spent() {
            return Ok(None);
        }
        self.trials -= 1;
        let order = Order { plan, mishaps: Mishaps::Listed(injected), ..self.best.order.clone() };
        self.lanes.run_alone(&order, Instant::now() + self.best.patience)
    }

    fn fails(&self, outcome: &Outcome) -> bool {
        Failure::of(&outcome.end) == Some(self.best.failure) && !outcome.parents.is_empty()
    }

    /// Keeps `outcome` if it is a simpler way to the failure, and says so.
    fn consider(&mut self, outcome: Option<Outcome>) -> bool {
        let is_better =
            |it: &Outcome| self.fails(it) && complexity(it) < complexity(&self.best.outcome);
        outcome.filter(is_better).map(|outcome| self.best.outcome = outcome).is_some()
    }

    fn attempt(&mut self, runs: Vec<Run>) -> Result<bool, Error> {
        let script = Script(runs);
        if script == self.best.outcome.script || !self.tried.insert(script.clone()) {
            return Ok(false);
        }
        let outcome = self.run(script, self.best.outcome.injected.clone())?;
        Ok(self.consider(outcome))
    }

    /// Tries each place at which a thread was preempted as the only one, those that are passed
    /// least first.
    fn hold_at_sites(&mut self) -> Result<(), Error> {
        let (steps, mut holds) = (&self.best.outcome.steps, Vec::new());
        let (mut passes, mut preempted) = (HashMap::<u64, u64>::new(), HashSet::new());
        let mut latest = None;
        for (before, step) in steps.iter().zip(steps.iter().skip(1)) {
            let count = passes.entry(step.op.site).or_default();
            if preempted.remove(&step.thread) {
                holds.extend([(step.op.site, 0), (step.op.site, *count)]);
                latest = Some(step.op.site);
            }
            *count += 1;
            preempted.extend(step.preempts.then_some(before.thread));
        }
        // A thread that was preempted for good has no step to say where, but others may have.
        holds.extend(self.best.order.sites.iter().map(|&site| (site, 0)));
        holds.sort_unstable_by_key(|&(site, count)| (count > 0, passes.get(&site), site, count));
        // The last is likeliest to matter. A plain run may come to it after any number of passes.
        holds
            .splice(..0, latest.into_iter().flat_map(|site| (0..PASSES).map(move |it| (site, it))));
        let mut known = HashSet::new();
        holds.retain(|&hold| known.insert(hold));
        holds.truncate(HOLDS);
        let last = self.best.outcome.script.0.last().map(|run| run.thread);
        let ways = [(0, last)].into_iter().chain(HURRIES.map(|hurries| (hurries, None)));
        for ((hurries, heir), &(site, passes)) in
            ways.flat_map(|it| std::iter::repeat(it).zip(&holds))
        {
            if self.best.outcome.script.preemptions() > hurries + 1 {
                let recipe = Recipe::Hold { site, passes, hurries, heir };
                let plan = Plan { recipe, impatience: u16::MAX, ..Plan::default() };
                let outcome = self.run_plan(plan, self.best.outcome.injected.clone())?;
                self.consider(outcome);
            }
        }
        Ok(())
    }

    /// Bisects for the shortest start after which a plain schedule fails.
    fn drop_end(&mut self) -> Result<bool, Error> {
        let (runs, mut has_shrunk) = (self.best.outcome.script.0.clone(), false);
        let (mut passes, mut fails) = (0, runs.len());
        while passes < fails {
            let middle = passes.midpoint(fails);
            let outcome =
                self.run(Script(runs[..middle].into()), self.best.outcome.injected.clone())?;
            if outcome.as_ref().is_some_and(|it| self.fails(it)) {
                fails = middle
            } else {
                passes = middle + 1
            }
            has_shrunk |= self.consider(outcome);
        }
        Ok(has_shrunk)
    }

    fn drop_mishaps(&mut self) -> Result<bool, Error> {
        let (all, mut has_shrunk) = (self.best.outcome.injected.clone(), false);
        for size in halvings(all.len(), 1) {
            for dropped in all.chunks(size) {
                let mut kept = self.best.outcome.injected.clone();
                kept.retain(|it| !dropped.contains(it));
                if kept.len() < self.best.outcome.injected.len() {
                    let outcome = self.run(self.best.outcome.script.clone(), kept)?;
                    has_shrunk |= self.consider(outcome);
                }
            }
        }
        Ok(has_shrunk)
    }

    fn join_runs(&mut self) -> Result<bool, Error> {
        let mut has_shrunk = false;
        for size in halvings(self.best.outcome.script.0.len(), 2) {
            let mut start = 0;
            while start + 1 < self.best.outcome.script.0.len() && !self.is_spent() {
                let runs = self.best.outcome.script.0.clone();
                let (before, rest) = runs.split_at(start);
                let (window, after) = rest.split_at(size.min(rest.len()));
                let mut is_better = false;
                for joined in joinings(window, after) {
                    is_better = is_better || self.attempt([before, &joined, after].concat())?;
                }
                has_shrunk |= is_better;
                start += if is_better { 0 } else { (size / 2).max(1) };
            }
        }
        Ok(has_shrunk)
    }

    /// Says whether no schedule with fewer preemptions fails so. Those with up to `covered` have
    /// all passed.
    fn prove(&mut self, covered: Option<u32>) -> Result<bool, Error> {
        let preemptions = self.best.outcome.script.preemptions();
        let Some(bound) = preemptions.checked_sub(1).filter(|&bound| covered < Some(bound)) else {
            return Ok(true);
        };
        let mut chess = Chess::new(Some(bound), (0, NonZero::<u64>::MIN));
        while let Some(branch) = chess.next() {
            let Some(outcome) = self.run(branch.script(), self.best.outcome.injected.clone())?
            else {
                return Ok(false);
            };
            let strays = |(from, steps): &(std::rc::Rc<Precedent>, usize)| {
                from.difference(&outcome, *steps).is_some()
            };
            if self.fails(&outcome) {
                let is_fewest = chess.frontier() >= Some(outcome.script.preemptions());
                return Ok(self.consider(Some(outcome)) && is_fewest);
            } else if branch.from.as_ref().is_some_and(strays) {
                chess.abandon(&branch);
            } else {
                chess.absorb(&branch, &outcome, |_| false);
            }
        }
        Ok(chess.frontier().is_none())
    }
}

/// `from`, and then half as much each time, with every size up to 4, down to `least`.
fn halvings(from: usize, least: usize) -> impl Iterator<Item = usize> {
    let smaller =
        |&size: &usize| if size > 4 { Some(size.div_ceil(2).max(4)) } else { size.checked_sub(1) };
    std::iter::successors(Some(from), smaller).take_while(move |&size| size >= least)
}

/// Ways to have fewer preemptions in `window`: no steps at all, each thread's steps where its first
/// are, or where its last are, or each thread going on for as long as it can.
fn joinings(window: &[Run], after: &[Run]) -> Vec<Vec<Run>> {
    let join = |runs: &mut dyn Iterator<Item = &Run>| {
        let mut joined = Vec::<Run>::new();
        for run in runs {
            match joined.iter_mut().find(|it| it.thread == run.thread) {
                Some(earlier) => earlier.steps += run.steps,
                None => joined.push(*run),
            }
        }
        joined
    };
    if !window[1..].iter().chain(after.first()).any(|run| run.preempts) {
        return Vec::new();
    }
    let (early, mut late) = (join(&mut window.iter()), join(&mut window.iter().rev()));
    late.reverse();
    let endless = early.iter().map(|&run| Run { steps: Run::ENDLESS, ..run }).collect();
    let first_endless = [Run { steps: Run::ENDLESS, ..window[0] }]
        .into_iter()
        .chain(window[1..].iter().copied())
        .collect();
    vec![Vec::new(), early, late, endless, first_endless, window[1..].into()]
}
