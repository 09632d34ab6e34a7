//! The history of one value. A new question takes the place of the last.

mod answer;
mod series;

use crate::Subject;
use crate::turns::{Turn, Turns};
use recording::moment::Moment;
use series::Series;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

/// An expression, and the frame that gives its names their meaning.
pub struct Question {
    pub expression: String,
    pub at: Moment,
    pub thread: u32,
    pub frame: usize,
}

type Shared = Arc<Mutex<Series>>;
type Job = (Question, Turn, Shared);

pub struct Historian {
    jobs: Sender<Job>,
    turns: Turns,
    /// The latest answer, with its number.
    latest: Mutex<(u64, Shared)>,
}

impl Historian {
    pub fn start(subject: &Arc<Subject>) -> Self {
        let (subject, (jobs, queue)) = (Arc::clone(subject), channel());
        thread::spawn(move || answer::answer_all(&subject, queue));
        Self { jobs, turns: Turns::default(), latest: Mutex::default() }
    }

    /// Returns the number of the answer, which is then being made.
    pub fn ask(&self, question: Question) -> u64 {
        let mut latest = self.latest.lock().expect("a panic ends the process");
        let turn = self.turns.take();
        *latest = (turn.number, Shared::default());
        self.jobs.send((question, turn, Arc::clone(&latest.1))).expect("its thread never ends");
        latest.0
    }

    pub fn stop(&self) {
        self.turns.take();
    }

    /// `None` if that answer is not the latest.
    pub fn read<T>(&self, number: u64, read: impl FnOnce(&Series) -> T) -> Option<T> {
        let latest = self.latest.lock().expect("a panic ends the process");
        (latest.0 == number).then(|| read(&latest.1.lock().expect("a panic ends the process")))
    }
}
