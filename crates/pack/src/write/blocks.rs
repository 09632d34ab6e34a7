//! Turns the blocks of objects into stored ones, on several threads and in order.

use super::matcher::Matcher;
use super::output::{Output, describe};
use crate::delta;
use crate::index::{Block, Stored};
use crate::item::{Item, within};
use recording::folder::{Error, Result};
use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::thread;
use zstd::bulk::Compressor;

/// More would only wait for the disk, and each holds a few blocks.
const MAX_THREADS: usize = 3;

/// How hard a pack is compressed. A small one is worth waiting for, and a large one has to be
/// quick.
#[derive(Clone, Copy)]
struct Effort {
    level: i32,
    /// Whether what is compressed already is left as it is.
    is_hasty: bool,
}

impl Effort {
    fn of(length: u64) -> Self {
        match length >> 20 {
            ..64 => Self { level: 9, is_hasty: false },
            64..512 => Self { level: 3, is_hasty: false },
            512.. => Self { level: 1, is_hasty: true },
        }
    }
}

struct Worker<'a> {
    matcher: &'a Matcher,
    is_hasty: bool,
    compressor: Compressor<'static>,
    path: &'a Path,
}

impl Worker<'_> {
    fn store(&mut self, item: &Item, block: usize) -> Result<(Block, Vec<u8>)> {
        let range = item.range(block);
        let length = within(range.end - range.start);
        let as_it_is = || if self.is_hasty { item.packed(block) } else { Ok(None) };
        let described = |stored: Vec<u8>, cost| (describe(&stored, length, cost), stored);
        if self.matcher.is_empty()
            && let Some(stored) = as_it_is()?
        {
            return Ok(described(stored, 0));
        }
        let bytes = item.load(block)?;
        let (matches, cost) = self.matcher.find(item, range.start, &bytes)?;
        // A few chance matches aren't worth making the receiver find a base.
        let is_delta = matches.iter().map(|it| it.target.len()).sum::<usize>() > length / 64;
        if !is_delta && let Some(stored) = as_it_is()? {
            return Ok(described(stored, 0));
        }
        let (bytes, cost) = match is_delta {
            true => (delta::encode(&bytes, &self.matcher.copies(&matches)), cost),
            false => (bytes, 0),
        };
        Ok(described(self.compressor.compress(&bytes).map_err(Error::writing(self.path))?, cost))
    }
}

/// Writes all of `items`, and tells `progress` of their bytes.
pub fn write(
    items: &[Item],
    matcher: &Matcher,
    output: &mut Output,
    progress: &mut dyn FnMut(u64),
) -> Result<Vec<Stored>> {
    let Effort { level, is_hasty } = Effort::of(items.iter().map(Item::length).sum());
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let path = &output.path().to_owned();
    thread::scope(|scope| {
        let start = |first: usize| {
            let (sender, receiver) = sync_channel(1);
            let mut worker =
                Worker { matcher, is_hasty, compressor: Compressor::new(level)?, path };
            let blocks = items.iter().flat_map(|item| (0..item.blocks()).map(move |it| (item, it)));
            let mut blocks = blocks.skip(first).step_by(threads);
            let work = move || blocks.try_for_each(|it| sender.send(worker.store(it.0, it.1)));
            thread::Builder::new().spawn_scoped(scope, work).map(|_| receiver)
        };
        let workers: std::io::Result<Vec<_>> = (0..threads).map(start).collect();
        let workers = workers.map_err(Error::writing(path))?;
        let mut turns = workers.iter().cycle();
        let mut next = |_| {
            let done = turns.next().and_then(|worker| worker.recv().ok());
            let (block, stored) = done.expect("a worker stores each of its blocks")?;
            output.write(&stored)?;
            progress(block.length.into());
            Ok(block)
        };
        let store = |item: &Item| {
            let blocks = (0..item.blocks()).map(&mut next).collect::<Result<_>>()?;
            Ok(Stored { name: item.name, blocks })
        };
        items.iter().map(store).collect()
    })
}
