//! Has a replayer look for data races, and passes its questions on to whoever knows the symbols.

use super::{History, Replayer, Supply};
use crate::Error;
use hazards::{Code, Manner};
use protocol::replay::{Reply, Report};
use protocol::steer::{Answer, Command, End, MAX_RACES, Mapping, Position, Purpose, Race, Ran};
use std::rc::Rc;

/// Knows the files that a process maps.
pub trait Guide {
    /// What is known of these mappings, which are all that there are now.
    fn code(&mut self, mappings: Vec<Mapping>) -> Code;

    /// How the instruction at `rip` is meant. It is about to touch `address`, unless it is a call.
    fn manner(&mut self, rip: u64, address: Option<u64>) -> Manner;
}

/// What a hunt found.
#[derive(Debug, Default)]
pub struct Bag {
    /// The first race of each two instructions, in the order of their later accesses.
    pub races: Vec<Race>,
    /// Where it ran out of memory, if it did.
    pub full_at: Option<Position>,
}

impl History<'_> {
    /// Looks for races from the current place on, and stays there. It may remember `memory` bytes,
    /// and stops early once it has found `enough`.
    pub fn hunt(
        &mut self,
        guide: &mut dyn Guide,
        memory: u64,
        enough: usize,
    ) -> Result<Bag, Error> {
        let (mut hunter, mut bag) = (self.here.fork()?, Bag::default());
        hunter.set_hooks(&Rc::default())?;
        let (mut end, mut told) = (End::Mapped, None);
        while matches!(end, End::Mapped | End::Pause)
            && bag.full_at.is_none()
            && bag.races.len() < enough
        {
            if end == End::Mapped {
                let mappings = hunter.mappings()?;
                // New code makes it forget each instruction's manner, which data never calls for.
                let runnable =
                    mappings.iter().filter(|it| i32::from(it.protection) & libc::PROT_EXEC != 0);
                let files: Vec<_> =
                    runnable.filter_map(|it| Some((it.range.start, it.content?))).collect();
                let known = (guide.code(mappings), files);
                if told.as_ref() != Some(&known) {
                    hunter.ask(&Command::Hunt { code: known.0.clone(), memory }, &[])?;
                    told = Some(known);
                }
            }
            end = run(&mut hunter, &mut self.supply, guide)?.end;
            harvest(&hunter, &mut bag, enough)?;
        }
        Ok(bag)
    }
}

fn run(hunter: &mut Replayer, supply: &mut Supply, guide: &mut dyn Guide) -> Result<Ran, Error> {
    hunter.begin_run(Position::END, u64::MAX, Purpose::Seek)?;
    loop {
        let report = hunter.receive()?;
        if let Report::Manner { rip, address } = report {
            hunter.send(&Reply::Manner(guide.manner(rip, address)), &[])?;
        } else if let Some(ran) = hunter.serve(report, supply, &mut ())? {
            return Ok(ran);
        }
    }
}

fn harvest(hunter: &Replayer, bag: &mut Bag, enough: usize) -> Result<(), Error> {
    loop {
        let Answer::Harvest(races, is_full) = hunter.ask(&Command::Harvest, &[])? else {
            return Err(hunter.confusion());
        };
        bag.races.extend(&races);
        bag.full_at = is_full.then_some(hunter.at().position);
        if races.len() < MAX_RACES || bag.races.len() >= enough {
            return Ok(());
        }
    }
}
