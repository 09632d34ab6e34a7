//! Which stored file each mapping is a copy of. A debugger finds its symbols by that.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use machine::Regions;
use protocol::steer::{MAX_ITEMS, Mapping};
use recording::event::{Effect, Span};
use recording::process::ContentId;

/// By each address at which that changes, what is mapped from there on.
#[derive(Default)]
pub struct Contents(BTreeMap<u64, Option<(ContentId, u64)>>);

impl Contents {
    #[inline]
    pub fn notice(&mut self, effect: &Effect) {
        match *effect {
            Effect::Map { span, content, .. } => self.set(span, content),
            Effect::Unmap(span) => self.set(span, None),
            Effect::Move { from, to } => {
                let content = self.at(from.start);
                self.set(from, None);
                self.set(to, content);
            }
            _ => {}
        }
    }

    fn at(&self, address: u64) -> Option<(ContentId, u64)> {
        let (&start, &content) = self.0.range(..=address).next_back()?;
        content.map(|(id, offset)| (id, offset.wrapping_add(address - start)))
    }

    fn set(&mut self, span: Span, content: Option<(ContentId, u64)>) {
        let after = self.at(span.end());
        self.0.extract_if(span.start..=span.end(), |_, _| true).for_each(drop);
        if content.is_some() || self.at(span.start).is_some() {
            self.0.insert(span.start, content);
        }
        if content.is_some() || after.is_some() {
            self.0.insert(span.end(), after);
        }
    }

    /// The first mappings from address `from` on.
    pub fn mappings(&self, regions: &Regions, from: u64) -> Vec<Mapping> {
        let split = |(part, protection): (Range<u64>, u8)| {
            let inner = self.0.range(part.start + 1..part.end).map(|(&address, _)| address);
            let ranges = [part.start].into_iter().chain(inner.clone()).zip(inner.chain([part.end]));
            ranges.map(move |(start, end)| Mapping {
                range: start..end,
                protection,
                content: self.at(start),
            })
        };
        let regions = regions.within(from..u64::MAX).map(|(part, it)| (part, it.protection));
        regions.flat_map(split).take(MAX_ITEMS).collect()
    }
}
