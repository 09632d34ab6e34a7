//! Follows a script as far as it goes, and a strategy from there.

use crate::strategy::Strategy;
use crate::{Candidate, Recipe, Rng, Run, Script, mix};
use alloc::boxed::Box;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// How to make one schedule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// How it begins.
    pub script: Script,
    /// How it goes on.
    pub recipe: Recipe,
    /// What that draws on.
    pub seed: u64,
    /// How many of 256 timed waits the strategy may end early.
    pub impatience: u16,
    /// The most preemptions, if there is a limit.
    pub preemptions: Option<u32>,
}

/// Makes one schedule.
pub struct Chooser {
    /// What is left of the script, last first.
    runs: Vec<Run>,
    strategy: Box<dyn Strategy>,
    random: Rng,
    seed: u64,
    impatience: u16,
    preemptions: u32,
    offered: Vec<Candidate>,
}

impl Chooser {
    /// Stands before the first step.
    pub fn new(plan: Plan) -> Self {
        let Plan { script: Script(mut runs), recipe, seed, impatience, preemptions } = plan;
        runs.reverse();
        let mut random = Rng::with_seed(seed);
        let (strategy, preemptions) = (recipe.begin(&mut random), preemptions.unwrap_or(u32::MAX));
        Self { runs, strategy, random, seed, impatience, preemptions, offered: Vec::new() }
    }

    /// Picks one of `candidates`, of which the first takes no preemption. If the threads `go_round`
    /// in circles, it picks at random, which is fair.
    pub fn choose(&mut self, candidates: &[Candidate], go_round: bool) -> Candidate {
        let chosen = self.follow(candidates).unwrap_or_else(|| {
            let is_offered = |it: &&Candidate| {
                let is_impatient =
                    |since| !go_round && mix(self.seed, since) % 256 < self.impatience.into();
                (!it.preempts || self.preemptions > 0 || go_round)
                    && it.waits_since.is_none_or(is_impatient)
            };
            self.offered.clear();
            self.offered.extend(candidates.iter().filter(is_offered));
            let index = match go_round {
                true => self.random.usize(..self.offered.len()),
                false => self.strategy.choose(&self.offered, &mut self.random),
            };
            self.offered[index]
        });
        self.preemptions = self.preemptions.saturating_sub(chosen.preempts.into());
        chosen
    }

    fn follow(&mut self, candidates: &[Candidate]) -> Option<Candidate> {
        loop {
            let run = self.runs.last_mut()?;
            // Only a run that was seen to may begin by timing out early.
            let may_hurry = core::mem::take(&mut run.preempts);
            let is_meant = |it: &&Candidate| {
                it.thread == run.thread && (may_hurry || it.waits_since.is_none())
            };
            match candidates.iter().find(is_meant).filter(|_| run.steps > 0) {
                Some(&candidate) => {
                    run.steps -= 1;
                    return Some(candidate);
                }
                None => {
                    let over = self.runs.pop()?;
                    let later = self
                        .runs
                        .iter_mut()
                        .rev()
                        .take_while(|_| over.steps > 0)
                        .find(|it| it.thread == over.thread);
                    later
                        .into_iter()
                        .for_each(|run| run.steps = run.steps.saturating_add(over.steps));
                }
            }
        }
    }
}
