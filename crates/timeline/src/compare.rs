//! Compares each checkpoint with the state that a replay has when it comes there.

use crate::Error;
use protocol::replay::Digest;
use recording::folder::Recording;
use recording::moment::Moment;
use std::collections::HashMap;

/// By log and event, the state of whichever engine was first.
#[derive(Default)]
pub struct Comparisons(HashMap<(u32, u64), Digest>);

impl Comparisons {
    /// An engine has this `digest` at `moment`, where it `is_built` from a checkpoint or has come
    /// by replaying. Returns whether that completes a comparison.
    pub fn add(
        &mut self,
        recording: &Recording,
        moment: Moment,
        is_built: bool,
        digest: Digest,
    ) -> Result<bool, Error> {
        let Some(log) = recording.logs.get(&moment.log) else { return Ok(false) };
        let checkpoint = log.checkpoints.values().find(|it| it.event == moment.event);
        if checkpoint.is_none_or(|it| !log.segments.contains_key(&it.segment.wrapping_sub(1))) {
            return Ok(false);
        }
        let key = (moment.log.0, moment.event);
        let Some(other) = self.0.remove(&key) else {
            self.0.insert(key, digest);
            return Ok(false);
        };
        let (built, replayed) = if is_built { (digest, other) } else { (other, digest) };
        difference(&built, &replayed)
            .map_or(Ok(true), |difference| Err(Error::Diverged { moment, difference }))
    }
}

/// A replay never hears of a killed process that shared the address space, so it may have more
/// threads.
fn difference(built: &Digest, replayed: &Digest) -> Option<String> {
    let last = replayed.threads.last().map_or(0, |thread| thread.0);
    let is_cut = |id: u32| replayed.threads.len() == protocol::replay::MAX_DIGESTS && id > last;
    if let Some((thread, _)) =
        built.threads.iter().find(|it| !is_cut(it.0) && !replayed.threads.contains(it))
    {
        return Some(format!(
            "the registers of thread {thread} differ from those in the checkpoint there"
        ));
    }
    let lacks = |one: &Digest, other: &Digest| {
        one.memory.iter().find(|run| other.memory.binary_search(run).is_err()).map(|run| run.0)
    };
    let start = lacks(built, replayed).into_iter().chain(lacks(replayed, built)).min()?;
    Some(format!("its mapping at {start:#x} differs from that in the checkpoint there"))
}
