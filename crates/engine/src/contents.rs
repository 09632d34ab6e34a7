//! Which stored file each mapping is a copy of. A debugger finds its symbols by that, and a
//! checkpoint leaves out the pages that are still the file's.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use machine::{Region, Regions};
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
            Effect::Move { from, to } => self.relocate(from, to),
            _ => {}
        }
    }

    /// What is added is zeros, so a mapping that has grown before is of several pieces.
    fn relocate(&mut self, from: Span, to: Span) {
        let kept = Span { length: from.length.min(to.length), ..from };
        let inner = self.0.range(kept.start..kept.end()).map(|(&start, &it)| (start, it));
        let pieces = Vec::from_iter([(from.start, self.at(from.start))].into_iter().chain(inner));
        self.set(from, None);
        self.set(to, None);
        for (start, content) in pieces {
            let offset = start - from.start;
            let start = to.start.saturating_add(offset);
            self.set(Span { start, length: kept.length - offset }, content);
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

    /// The mappings from address `from` on, each with its file and offset.
    pub fn mappings(
        &self,
        regions: &Regions,
        from: u64,
    ) -> impl Iterator<Item = (Range<u64>, Region, Option<(ContentId, u64)>)> {
        regions.within(from..u64::MAX).flat_map(move |(part, region)| {
            let inner = self.0.range(part.start + 1..part.end).map(|(&address, _)| address);
            let ranges = [part.start].into_iter().chain(inner.clone()).zip(inner.chain([part.end]));
            ranges.map(move |(start, end)| (start..end, region, self.at(start)))
        })
    }
}
