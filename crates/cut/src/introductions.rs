//! A log introduces a pipe or a socket only once between checkpoints. Those that were introduced
//! before a cut are introduced again where they are next used, and the others are not mentioned.

use recording::codec::Encoder;
use recording::event::Effect;
use std::collections::HashMap;

/// The encoded introductions that were left out, by the ids of their conduits.
#[derive(Default)]
pub struct Introductions(HashMap<u64, Vec<u8>>);

impl Introductions {
    /// `effect` comes before the cut.
    pub fn drop(&mut self, effect: Effect) {
        if let Effect::Conduit(conduit) = effect {
            let bytes = self.0.entry(conduit.id).or_default();
            bytes.clear();
            Encoder::default().effect(&effect, bytes);
        }
    }

    /// `effect` is about to be appended to `log`.
    pub fn restore(&mut self, effect: Effect, log: &mut Vec<u8>) {
        match effect {
            Effect::Conduit(conduit) => _ = self.0.remove(&conduit.id),
            Effect::Flow(flow) => log.extend(self.0.remove(&flow.conduit).unwrap_or_default()),
            _ => {}
        }
    }
}
