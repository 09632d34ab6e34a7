//! What the guard answers on its socket.

use super::Guard;
use super::events::{quote, sum};
use super::run::{Purpose, Watched};
use crate::clerk::Case;
use crate::control::{Answer, Question, Running};
use crate::trigger::Trigger;
use protocol::channel;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

impl Guard<'_> {
    /// Something has come on a connection to the guard's socket, or that has closed.
    pub(super) fn hear_client(&mut self, connection: OwnedFd) {
        let answer = match channel::receive(connection.as_fd()) {
            Ok(Some((Question::Status, _))) => Answer::Status(self.describe()),
            Ok(Some((Question::Save, _))) => {
                match self.current.as_mut().filter(|it| it.is_recorded) {
                    Some(watched) => return watched.copy(Purpose::Save(connection), self.folder),
                    None => Answer::Saved(None),
                }
            }
            Ok(Some((Question::Keep(..), _)) | None) | Err(_) => return,
        };
        let _ = channel::send(connection.as_fd(), &answer, &[]);
    }

    /// The same, for one that has been given `copy`.
    pub(super) fn hear_holder(&mut self, connection: &OwnedFd, copy: PathBuf) {
        let Ok(Some((Question::Keep(why, time, moment), _))) = channel::receive(connection.as_fd())
        else {
            return self.folder.delete(&copy);
        };
        let trigger = Some(Trigger::peer(why, time, moment));
        self.office.add(Case { trigger, window: Some(copy) }, self.folder);
    }

    fn is_filing(&self) -> bool {
        let is_noticed = |it: &Watched| {
            it.alarms.since().is_some()
                || it.copies.iter().any(|it| matches!(it.1, Purpose::Case(_)))
        };
        !self.ending.is_empty() || self.office.windows() > 0 || self.current.iter().any(is_noticed)
    }

    fn describe(&self) -> Running {
        let mut health =
            self.current.as_ref().map(|it: &Watched| it.health.clone()).unwrap_or_default();
        health.pauses = sum(self.pauses, health.pauses);
        Running {
            pid: self
                .current
                .as_ref()
                .and_then(|it| it.root)
                .map(|pid| pid.as_raw_pid().cast_unsigned()),
            started: self.started,
            window: self.options.window.as_nanos().try_into().unwrap_or(u64::MAX),
            budget: self.options.budget,
            restarts: self.restarts,
            is_restarting: self.restart_at.is_some(),
            is_filing: self.is_filing(),
            quarantined: self.quarantined.iter().map(|request| quote(request)).collect(),
            health,
        }
    }
}
