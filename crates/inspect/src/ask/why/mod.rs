//! Declarative debugging: finds the call that is wrong though all that it called were right.
//!
//! The *suspect* is the innermost call that is known to be wrong, and at first the whole run. Each
//! question is of the call inside it that comes nearest to halving the calls that are left there.
//! Only the heavy calls of the tree are known, and the suspect is replayed again when those run
//! out.

mod question;
mod tree;

pub use question::{Effect, Question};

use super::{Asker, Error, invalid};
use protocol::steer::Position;
use recording::process::LogId;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use timeline::History;
use tree::{Node, Tree};

/// What is said of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It did what it should, given its arguments.
    Right,
    /// It didn't.
    Wrong,
    /// Who knows.
    Unknown,
    /// No call of its function is to be asked about.
    Trusted,
}

/// What comes next.
pub enum Step {
    /// This needs an answer. About so many calls are left.
    Ask(Rc<Question>, u64),
    /// This call is at fault, or else one of those that it made and that nobody knew about.
    Found(Rc<Question>, Vec<Rc<Question>>),
    /// No call is known to be wrong. Nobody knew about these.
    Nothing(Vec<Rc<Question>>),
}

struct Answered {
    node: Node,
    question: Rc<Question>,
    answer: Answer,
    /// Whether the same had been asked before.
    is_repeated: bool,
}

/// A search in progress.
pub struct Search<'s, 'a> {
    asker: &'s Asker<'a>,
    history: History<'a>,
    answers: Vec<Answered>,
    /// The first index there of each question, by what it says.
    asked: HashMap<String, usize>,
    /// What is known of the suspect's calls, and how many answers there were when that was found.
    tree: Option<(Tree, usize)>,
    pending: Option<(Node, Rc<Question>)>,
}

impl<'a> Asker<'a> {
    /// Begins a search in the last program of the process that has these logs.
    pub fn why(&self, logs: &[LogId]) -> Result<Search<'_, 'a>, Error> {
        let Some(stretch) = self.stretches(logs).pop() else {
            return invalid("the process has no history");
        };
        let (answers, asked, tree, pending) = Default::default();
        Ok(Search { asker: self, history: self.open(&stretch, 0)?, answers, asked, tree, pending })
    }
}

impl Search<'_, '_> {
    /// How many questions have been answered.
    pub fn questions(&self) -> usize {
        self.answers.iter().filter(|it| !it.is_repeated).count()
    }

    /// Answers the latest question.
    pub fn answer(&mut self, answer: Answer) {
        if let Some((node, question)) = self.pending.take() {
            let first = *self.asked.entry(question.gist()).or_insert(self.answers.len());
            self.answers.push(Answered {
                node,
                question,
                answer,
                is_repeated: first < self.answers.len(),
            });
        }
    }

    /// Takes the latest answer back, if there is one.
    pub fn undo(&mut self) -> bool {
        let Some(last) = self.answers.iter().rposition(|it| !it.is_repeated) else { return false };
        self.answers.truncate(last);
        self.asked.retain(|_, index| *index < last);
        self.tree.take_if(|it| it.1 > last);
        true
    }

    /// Finds the next question, or the verdict.
    pub fn step(&mut self) -> Result<Step, Error> {
        loop {
            let suspect = self.answers.iter().rfind(|it| it.answer == Answer::Wrong);
            let judged: HashMap<Position, Answer> =
                self.answers.iter().map(|it| (it.node.at, it.answer)).collect();
            let trusted = self.answers.iter().filter(|it| it.answer == Answer::Trusted);
            let trusted: BTreeSet<_> = trusted.map(|it| Rc::clone(&it.node.function)).collect();
            let survey = self
                .tree
                .as_ref()
                .map(|it| it.0.survey(suspect.map(|it| it.node.at), &judged, &trusted));
            let is_fresh = self.tree.as_ref().is_some_and(|it| it.1 == self.answers.len());
            let least = match (&survey, &self.tree) {
                (Some(survey), Some((tree, _))) => survey.finer(tree.least, is_fresh),
                _ => Some(tree::first_least(&self.history)?),
            };
            if let Some(least) = least {
                let skipped =
                    self.tree.take().filter(|it| it.0.has_one_thread).map(|_| &self.answers[..]);
                let right = skipped
                    .unwrap_or_default()
                    .iter()
                    .filter(|it| it.answer == Answer::Right)
                    .map(|it| &it.node);
                let known = tree::Known {
                    suspect: suspect.map(|it| &it.node),
                    judged: &judged,
                    trusted,
                    skipped: right.collect(),
                };
                self.tree = Some((
                    Tree::grow(self.asker, &mut self.history, known, least)?,
                    self.answers.len(),
                ));
                continue;
            }
            let Some(survey) = survey else { continue };
            let Some(node) = survey.best else {
                let unknown = self.answers.iter().filter(|it| survey.unknown.contains(&it.node.at));
                let unknown = unknown.map(|it| Rc::clone(&it.question)).collect();
                return Ok(match suspect {
                    Some(suspect) => Step::Found(Rc::clone(&suspect.question), unknown),
                    None => Step::Nothing(unknown),
                });
            };
            let question = Rc::new(self.asker.question(&mut self.history, &node)?);
            let earlier = self.asked.get(&question.gist()).map(|&index| self.answers[index].answer);
            self.pending = Some((node, Rc::clone(&question)));
            match earlier {
                Some(answer) => self.answer(answer),
                None => return Ok(Step::Ask(question, survey.left)),
            }
        }
    }
}
