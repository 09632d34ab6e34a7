//! The moment that is looked at. A request says where it starts from, so several pages can share
//! it.

mod moves;
mod scene;

use crate::Subject;
use crate::sources::Sources;
use crate::turns::{Turn, Turns};
use inspect::steps::{Direction, Stride};
use moves::Traveller;
use recording::folder::Named;
use recording::moment::Moment;
use serde_json::Value;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;

/// Where to go.
#[derive(Clone, Copy)]
pub enum Aim {
    /// To the failure, or else to where the program's own code begins.
    Opening,
    /// To what the user has named, in this process unless it is a moment.
    Named(Named, usize),
    /// To this moment, or the nearest that there is.
    Near(Moment),
    /// One step from this moment.
    Step(Moment, Stride, Direction),
}

/// That, and the thread and frame to look at or to step in.
#[derive(Clone, Copy)]
pub struct Wish {
    pub aim: Aim,
    pub thread: Option<u32>,
    pub frame: Option<usize>,
}

pub enum Trouble {
    Superseded,
    Refused(String),
}

impl From<String> for Trouble {
    fn from(words: String) -> Self {
        Self::Refused(words)
    }
}

type Job = (Wish, Turn, Sender<Result<Value, Trouble>>);

pub struct Cursor {
    jobs: Sender<Job>,
    turns: Turns,
}

impl Cursor {
    pub fn start(subject: &Arc<Subject>, sources: &Arc<Sources>) -> Self {
        let (subject, sources) = (Arc::clone(subject), Arc::clone(sources));
        let (jobs, queue) = channel::<Job>();
        thread::spawn(move || {
            let launcher = (subject.launcher)();
            let launcher = launcher.as_ref().map_err(String::clone);
            let mut traveller = launcher.and_then(|it| Traveller::new(&subject, &sources, it));
            for (wish, mut turn, reply) in queue {
                // Its connection may be gone.
                let _ = reply.send(match &mut traveller {
                    _ if turn.is_over() => Err(Trouble::Superseded),
                    Ok(traveller) => traveller.go(wish, &mut turn),
                    Err(words) => Err(words.clone().into()),
                });
            }
        });
        Self { jobs, turns: Turns::default() }
    }

    /// Cancels the move under way, makes this one, and describes where it ends.
    pub fn go(&self, wish: Wish) -> Result<Value, Trouble> {
        let (reply, answer) = channel();
        self.jobs.send((wish, self.turns.take(), reply)).expect("its thread never ends");
        answer.recv().expect("every job is answered")
    }

    pub fn stop(&self) {
        self.turns.take();
    }
}
