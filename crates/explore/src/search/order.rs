//! The happens-before graph of a run's steps, as a hash.
//!
//! A step's hash covers its thread's last step and the steps that it conflicts with, and a run's is
//! the sum of its steps'. So two runs have one hash if they differ only in the order of steps that
//! commute.

use hashbrown::HashMap;
use schedule::{Action, Op, mix};

#[derive(Default)]
pub struct Graph {
    pub sum: u64,
    /// Each thread's last step.
    threads: HashMap<u32, u64>,
    /// Each object's last write, and the sum of the reads since.
    objects: HashMap<u64, (u64, u64)>,
    /// The last step that conflicts with all.
    global: u64,
}

impl Graph {
    /// The hash that a step would have, if it came next.
    pub fn hash(&self, thread: u32, op: &Op) -> u64 {
        let own = self.threads.get(&thread).copied().unwrap_or(thread.into());
        let objects =
            op.objects.map(|object| self.objects.get(&object).copied().unwrap_or_default());
        let conflicts = match op.action {
            Action::Local => 0,
            Action::Read => mix(objects[0].0, objects[1].0),
            Action::Write => {
                objects.iter().fold(1, |hash, &(write, reads)| mix(mix(hash, write), reads))
            }
            Action::Global => self.sum,
        };
        mix(mix(own, op.site), mix(conflicts, self.global))
    }

    pub fn add(&mut self, thread: u32, op: &Op) {
        let hash = self.hash(thread, op);
        self.sum = self.sum.wrapping_add(hash);
        self.threads.insert(thread, hash);
        let objects = &op.objects[usize::from(op.objects[0] == op.objects[1])..];
        for &object in objects {
            match op.action {
                Action::Local => {}
                Action::Read => {
                    let reads = &mut self.objects.entry(object).or_default().1;
                    *reads = reads.wrapping_add(hash);
                }
                Action::Write => _ = self.objects.insert(object, (hash, 0)),
                Action::Global => self.global = hash,
            }
        }
    }
}
