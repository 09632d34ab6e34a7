//! Finds the data races in a recording, and says where in the source they are.
//!
//! One replay of a stretch hunts. A second goes to each access that it found, for the stack.

mod guide;
mod manner;
mod report;
mod suppressions;

pub use protocol::steer::Deed;
pub use report::{Access, Gap, Location, Race};
pub use suppressions::{BadLine, Suppressions};

use crate::{Library, Stacks};
use guide::Files;
use protocol::steer::{self, Position, State};
use recording::event::{Effect, Entry, Kind};
use recording::folder::{Recording, Stretch};
use recording::moment::Moment;
use report::Site;
use std::collections::BTreeSet;
use std::rc::Rc;
use timeline::{Error, History, Launcher, Means};

/// A stretch is searched until so many pairs of instructions have raced.
pub const MAX_PAIRS: usize = 5000;

/// Why a stretch was not searched to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The memory ran out at this moment.
    Memory(Moment),
    /// It has [`MAX_PAIRS`] racing pairs.
    Pairs,
}

/// A search of one recording. Each pair of source lines is reported once in all.
pub struct Search<'a> {
    recording: &'a Recording,
    launcher: &'a Launcher,
    means: Means,
    library: Rc<Library>,
    suppressions: Suppressions,
    reported: BTreeSet<[Site; 2]>,
    suppressed: BTreeSet<[Site; 2]>,
    /// What it has had to do without.
    pub gaps: BTreeSet<Gap>,
}

impl<'a> Search<'a> {
    /// The memory of `means` is for what the hunt remembers, and after that for snapshots.
    pub fn new(
        recording: &'a Recording,
        (launcher, means): (&'a Launcher, Means),
        library: Library,
        suppressions: Suppressions,
    ) -> Self {
        let (library, (reported, suppressed, gaps)) = (library.into(), Default::default());
        Self { recording, launcher, means, library, suppressions, reported, suppressed, gaps }
    }

    /// How many races the suppressions have left out.
    pub fn suppressed(&self) -> usize {
        self.suppressed.difference(&self.reported).count()
    }

    /// The new races in `stretch`, as far as it could be searched.
    pub fn in_stretch(&mut self, stretch: &Stretch) -> Result<(Vec<Race>, Option<Limit>), Error> {
        let recording = self.recording;
        if recording.checkpoint(stretch).is_some() {
            self.gaps.insert(Gap::Checkpoint);
        } else if !starts_threads(recording, stretch)? {
            return Ok((Vec::new(), None));
        }
        let start = (stretch.clone(), recording.first_event(stretch));
        let mut history = History::open(recording.clone(), start, None, self.launcher, self.means)?;
        let mut files = Files::new(recording, &self.library);
        let bag = history.hunt(&mut files, self.means.memory, MAX_PAIRS)?;
        self.gaps.extend(files.gaps());
        let mut races = self.visit(&mut history, &bag.races)?;
        races.retain(|race| {
            if self.suppressions.covers(race) {
                self.suppressed.insert(race.sites());
                return false;
            }
            self.reported.insert(race.sites())
        });
        let accesses = races.iter().flat_map(|race| [&race.earlier, &race.later]);
        let bare = accesses.filter_map(Access::culprit).filter(|frame| frame.line.is_none());
        self.gaps.extend(bare.filter_map(|frame| frame.module.clone()).map(Gap::Dwarf));
        let full = bag.full_at.map(|at| Limit::Memory(at.moment(stretch.log)));
        Ok((races, full.or((bag.races.len() >= MAX_PAIRS).then_some(Limit::Pairs))))
    }

    /// Goes to all accesses of `found` in the order of time, which takes one replay.
    fn visit(&self, history: &mut History, found: &[steer::Race]) -> Result<Vec<Race>, Error> {
        let mut stops: Vec<_> = (0..found.len()).flat_map(|race| [(race, 0), (race, 1)]).collect();
        stops.sort_by_key(|&(race, side)| found[race].accesses[side].at);
        let mut visited: Vec<_> = found.iter().map(|_| ([None, None], None)).collect();
        for (race, side) in stops {
            let steer::Race { address, accesses } = found[race];
            let steer::Sighting { thread, at, deed } = accesses[side];
            history.pass_to(at, &mut ())?;
            let here = history.here();
            let stacks = Stacks::new(self.recording, here, Rc::clone(&self.library))?;
            let frames = stacks.of(thread).map(|stack| stack.frames).unwrap_or_default();
            // With no rip, a moment at an event would be taken for that event's thread.
            let rip = here.registers(thread)?.map_or(0, |state| state.values[State::RIP]);
            let moment = Position { rip, ..here.at().position }.moment(here.log());
            visited[race].0[side] = Some(Access { thread, moment, deed, frames });
            // A stack may have lost its thread by the later access.
            visited[race].1.get_or_insert_with(|| Location::of(address, &stacks));
        }
        let races =
            visited.into_iter().zip(found).filter_map(|(([earlier, later], location), race)| {
                Some(Race {
                    address: race.address,
                    location: location?,
                    earlier: earlier?,
                    later: later?,
                })
            });
        Ok(races.collect())
    }
}

/// Whether a second thread starts. A vfork child is none, and is the kind that another retires.
fn starts_threads(recording: &Recording, stretch: &Stretch) -> Result<bool, Error> {
    let mut events = recording.events_in(std::slice::from_ref(stretch));
    let (mut threads, mut running) = (0_i64, 0);
    let mut count = |_, entry: Entry| match entry {
        Entry::Event(event) => {
            running = event.thread;
            threads += i64::from(event.kind == Kind::Start);
        }
        Entry::Effect(Effect::Retire(thread)) => threads -= i64::from(thread != running),
        Entry::Effect(_) => {}
    };
    while events.next(&mut count)?.is_some() {}
    Ok(threads > 1)
}
