//! Uploads a guard's incidents, oldest first, and its counts of failures.

use super::{Agent, Duty, Filed, kind};
use crate::Id;
use crate::documents::{COUNTS, Counts, INCIDENTS, Summary};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::upload::Upload;
use recording::folder::{Problem, Recording};
use rustix::io::Errno;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use traffic::Links;

/// How often the ledger is read, and how often counts that change are written.
const LOOK: Duration = Duration::from_millis(500);
const RECOUNT: Duration = Duration::from_secs(5);
/// What a summary has of the connections, the frames and the input.
const MAX_LINKS: usize = 256;
const MAX_FRAMES: usize = 16;
const MAX_INPUT: usize = 200;

#[derive(Default)]
pub struct Uploading {
    looked: Option<Instant>,
    /// What the store has been told, and when.
    counted: (Counts, Option<Instant>),
    /// Those that are uploaded, or can't be read.
    settled: HashSet<PathBuf>,
}

fn is_due(agent: &Agent, filed: &Filed) -> bool {
    let outbox = &agent.setting.outbox;
    (!filed.is_routine || outbox.is_wanted(&filed.path))
        && !outbox.is_uploaded(&filed.path, &agent.setting.location.to_string())
}

/// Whether any incident is yet to be uploaded.
pub fn is_behind(agent: &Agent) -> bool {
    agent.setting.post.ledger().0.iter().any(|filed| is_due(agent, filed))
}

impl Duty for Uploading {
    fn niceness(&self) -> i32 {
        10
    }

    fn step(&mut self, agent: &Agent, store: &Store) -> Result<bool> {
        if !agent.is_parting() && self.looked.is_some_and(|it| it.elapsed() < LOOK) {
            return Ok(true);
        }
        self.looked = Some(Instant::now());
        let (outbox, (stored, counts)) = (&agent.setting.outbox, agent.setting.post.ledger());
        let counts =
            Counts(counts.iter().map(|(signature, count)| (kind(signature), *count)).collect());
        let may_count =
            agent.is_parting() || self.counted.1.is_none_or(|it| it.elapsed() > RECOUNT);
        if counts != self.counted.0 && may_count {
            store.write(&format!("{COUNTS}/{}", agent.guard.id), &counts, None)?;
            self.counted = (counts, Some(Instant::now()));
        }
        self.settled.retain(|path| stored.iter().any(|it| it.path == *path));
        for filed in &stored {
            if self.settled.contains(&filed.path) || !is_due(agent, filed) {
                continue;
            }
            match upload(agent, store, filed) {
                Ok(id) => {
                    outbox.set_uploaded(&filed.path, &store.location.to_string());
                    agent.say(&format!("uploaded {}#{id}", store.location));
                }
                Err(Error::Recording(error)) if !is_passing(&error.problem) => {
                    agent.say(&format!("an incident can't be uploaded: {error}"))
                }
                Err(error) => return Err(error),
            }
            self.settled.insert(filed.path.clone());
            filed.path.parent().inspect(|incidents| outbox.tidy(incidents));
        }
        Ok(false)
    }
}

/// Whether the machine was only short of something.
fn is_passing(problem: &Problem) -> bool {
    let Problem::Read(error) = problem else { return false };
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

fn upload(agent: &Agent, store: &Store, filed: &Filed) -> Result<Id> {
    let recording = Recording::open(&filed.path)?;
    let no_incident = || Problem::NotARecording.at(&filed.path);
    let mut incident = recording.incident.clone().ok_or_else(no_incident)?;
    let id = Id::of_incident(&recording, &incident);
    if store.head(&format!("{INCIDENTS}/{id}"))?.is_some() {
        return Ok(id);
    }
    incident.stacks.truncate(1);
    incident.stacks.iter_mut().for_each(|stack| stack.frames.truncate(MAX_FRAMES));
    incident.input.iter_mut().for_each(|input| input.bytes.0.truncate(MAX_INPUT));
    let mut links = Links::outward(&recording, 0)?;
    links.truncate(MAX_LINKS);
    let (server, host) = (agent.guard.name.clone(), recording.header.host.clone());
    let summary = Summary { server, host, kind: kind(&filed.signature), incident, links };
    Upload::new(store, &recording, agent.setting.recipients)?.claim(&id)?.finish(&id, &summary)?;
    Ok(id)
}
