//! Runs trials, as many at once as the test allows.
//!
//! A trial stops before its first effect on files, ports or other processes. It is then run again
//! alone, as all later ones are.

use crate::session::Session;
use crate::template::Template;
use crate::{Error, Options};
use protocol::channel;
use protocol::explore::{self, Directive, End, Order, Outcome, Verdict};
use recording::process::Exit;
use std::collections::{BTreeMap, VecDeque};
use std::io::IsTerminal;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

/// How often those that wait here look up.
const TICK: Duration = Duration::from_millis(200);
/// After so long, the user is told that input is waited for.
const SLOW_INPUT: Duration = Duration::from_secs(2);
/// What an engine exits with when it can't go on.
const ENGINE_FAILURE: Exit = Exit::Status(125);

struct Lane {
    channel: OwnedFd,
    /// The trial that it is running.
    busy: Option<(u64, Order)>,
}

pub struct Lanes<'a, 's> {
    pub session: &'a mut Session<'s>,
    /// The system call for which trials run one at a time, if they do.
    pub effect: Option<u32>,
    template: &'a Template,
    lanes: Vec<Lane>,
    /// The trials that wait for a lane, by their tickets.
    queue: VecDeque<(u64, Order)>,
    done: BTreeMap<u64, Outcome>,
    tickets: u64,
    needs_input: bool,
    /// How long that input may take to end.
    patience: Duration,
}

impl<'a, 's> Lanes<'a, 's> {
    pub fn open(
        session: &'a mut Session<'s>,
        template: &'a Template,
        options: &Options,
    ) -> Result<Self, Error> {
        let lanes =
            (0..options.lanes.get()).map(|_| Lane::open(template)).collect::<Result<_, _>>()?;
        let (effect, queue, done, tickets, needs_input) = Default::default();
        Ok(Self {
            session,
            effect,
            template,
            lanes,
            queue,
            done,
            tickets,
            needs_input,
            patience: options.time,
        })
    }

    fn running(&self) -> usize {
        self.lanes.iter().filter(|lane| lane.busy.is_some()).count()
    }

    /// Whether a trial would begin at once.
    pub fn has_room(&self) -> bool {
        self.queue.is_empty()
            && self.running() < if self.effect.is_some() { 1 } else { self.lanes.len() }
    }

    /// Returns the ticket for a trial's outcome.
    pub fn submit(&mut self, order: Order) -> Result<u64, Error> {
        self.tickets += 1;
        self.queue.push_back((self.tickets, order));
        self.begin_trials().map(|()| self.tickets)
    }

    pub fn take(&mut self, ticket: u64) -> Option<Outcome> {
        self.done.remove(&ticket)
    }

    fn begin_trials(&mut self) -> Result<(), Error> {
        if self.needs_input && self.running() == 0 {
            self.keep_input()?;
        }
        while !(self.needs_input || self.effect.is_some() && self.running() > 0)
            && let Some(lane) = self.lanes.iter_mut().find(|lane| lane.busy.is_none())
            && let Some((ticket, mut order)) = self.queue.pop_front()
        {
            order.is_alone = self.effect.is_some();
            explore::send(lane.channel.as_fd(), &order, None).map_err(|_| Error::Lost)?;
            lane.busy = Some((ticket, order));
        }
        Ok(())
    }

    fn keep_input(&mut self) -> Result<(), Error> {
        let (is_typed, began) = (std::io::stdin().is_terminal(), Instant::now());
        let mut is_told = is_typed;
        if is_typed {
            self.session
                .audience
                .say("every schedule gets the same input: type it all, and end it with Ctrl-D");
        }
        self.template.direct(&Directive::KeepInput, None);
        while !self.session.wait(&[self.template.channel.as_fd()], Some(TICK))[0] {
            if self.session.interruption.is_some() {
                return Ok(());
            } else if !is_typed && began.elapsed() > self.patience {
                return Err(Error::Input);
            } else if began.elapsed() > SLOW_INPUT && !std::mem::replace(&mut is_told, true) {
                self.session
                    .audience
                    .say("waiting for the end of standard input, which every schedule gets");
            }
        }
        if !matches!(explore::receive(self.template.channel.as_fd()), Ok(Some((true, _)))) {
            return Err(Error::Input);
        }
        self.needs_input = false;
        self.lanes.iter_mut().try_for_each(|lane| Lane::open(self.template).map(|new| *lane = new))
    }

    /// Waits a little, for any trial to end.
    pub fn wait(&mut self) -> Result<(), Error> {
        let channels: Vec<_> = self.lanes.iter().map(|lane| lane.channel.as_fd()).collect();
        let ready = self.session.wait(&channels, Some(TICK));
        for (lane, _) in self.lanes.iter_mut().zip(ready).filter(|it| it.1) {
            let verdict = explore::receive::<Verdict>(lane.channel.as_fd()).ok().flatten();
            let ((verdict, _), (ticket, order)) =
                verdict.zip(lane.busy.take()).ok_or(Error::Lost)?;
            let exit = verdict.exit;
            let mut outcome = match verdict {
                Verdict { exit: ENGINE_FAILURE, outcome: None } => return Err(Error::Lost),
                Verdict { outcome, .. } => outcome.unwrap_or_default(),
            };
            match outcome.end {
                End::NeedsInput => self.needs_input = true,
                End::NeedsSolitude(call) => self.effect = self.effect.or(Some(call)),
                _ => {
                    if outcome.end == End::Exec {
                        outcome.end = End::Ended(exit);
                    }
                    self.done.insert(ticket, outcome);
                    continue;
                }
            }
            self.queue.push_back((ticket, order));
        }
        self.begin_trials()
    }

    /// Waits until no trial runs, so that none is killed before it has cleared up. False if that is
    /// not so by `deadline`.
    pub fn drain(&mut self, deadline: Instant) -> Result<bool, Error> {
        while self.running() > 0 && self.session.interruption.is_none() && Instant::now() < deadline
        {
            self.wait()?;
        }
        Ok(self.running() == 0)
    }

    /// Runs one trial with no other, unless that takes until `deadline`.
    pub fn run_alone(
        &mut self,
        order: &Order,
        deadline: Instant,
    ) -> Result<Option<Outcome>, Error> {
        if !self.drain(deadline)? {
            for lane in self.lanes.iter_mut().filter(|lane| lane.busy.is_some()) {
                *lane = Lane::open(self.template)?;
            }
        }
        let ticket = self.submit(order.clone())?;
        self.drain(deadline).map(|_| self.take(ticket))
    }
}

impl Lane {
    fn open(template: &Template) -> Result<Self, Error> {
        let (channel, theirs) = channel::pair().map_err(Error::system("make a channel"))?;
        template.direct(&Directive::Lane, Some(theirs.as_fd()));
        Ok(Self { channel, busy: None })
    }
}
