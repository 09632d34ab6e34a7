//! What there is to see where a replayer stands: threads, a stack, and the variables of one frame.

use crate::Subject;
use crate::sources::Sources;
use inspect::{Asker, Library, Stacks, Variable, own_frame};
use recording::folder::Frame;
use serde_json::{Value, json};
use std::rc::Rc;
use timeline::{Error, Launcher, Replayer};

/// What to look at, and what to say of how it came about.
pub struct Focus {
    /// If it doesn't exist then, another is shown.
    pub thread: u32,
    /// If there is none, it is the innermost of the program's own.
    pub frame: Option<usize>,
    pub notice: Option<String>,
}

pub struct Painter<'a> {
    subject: &'a Subject,
    sources: &'a Sources,
    library: Rc<Library>,
    asker: Asker<'a>,
}

impl<'a> Painter<'a> {
    pub fn new(
        subject: &'a Subject,
        sources: &'a Sources,
        launcher: &'a Launcher,
        library: &Rc<Library>,
    ) -> Self {
        let asker = Asker::new(&subject.recording, launcher, subject.means, Rc::clone(library));
        Self { subject, sources, library: Rc::clone(library), asker }
    }

    pub fn scene(&self, here: &Replayer, focus: Focus) -> Result<Value, Error> {
        let (threads, moment) = (here.threads()?, here.at().position.moment(here.log()));
        let ids = || threads.iter().map(|it| it.id);
        let mut candidates = [focus.thread, here.thread()].into_iter().chain(ids());
        let thread = candidates.find(|&it| ids().any(|id| id == it)).unwrap_or(focus.thread);
        let stacks = Stacks::new(&self.subject.recording, here, Rc::clone(&self.library))?;
        let frames = stacks.of(thread).map(|stack| stack.frames).unwrap_or_default();
        let frame = focus.frame.filter(|&it| it < frames.len());
        let frame = frame.unwrap_or_else(|| self.most_telling(&frames));
        let (variables, trouble) = match self.asker.variables(here, thread, frame) {
            Ok(variables) => (variables, None),
            Err(inspect::Error::Timeline(error)) => return Err(error),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        Ok(json!({
            "moment": moment,
            "process": self.subject.owner(moment.log),
            "thread": thread,
            "threads": ids().collect::<Value>(),
            "frame": frame,
            "frames": frames.iter().map(|it| self.frame(it)).collect::<Value>(),
            "variables": variables.iter().map(variable).collect::<Value>(),
            "variablesError": trouble,
            "notice": focus.notice,
        }))
    }

    /// The innermost of the program's own, unless only others have a source to show.
    fn most_telling(&self, frames: &[Frame]) -> usize {
        let own = own_frame(frames).filter(|it| it.file.is_some());
        let shown = own.into_iter().chain(frames).find(|it| self.source(it).is_some());
        shown.or(own).and_then(|it| frames.element_offset(it)).unwrap_or(0)
    }

    fn source(&self, frame: &Frame) -> Option<usize> {
        self.sources.find(frame.module.as_ref()?, frame.file.as_ref()?)
    }

    fn frame(&self, frame @ Frame { module, offset, function, file, line }: &Frame) -> Value {
        json!({
            "function": function,
            "module": module,
            "offset": format!("{offset:#x}"),
            "file": file,
            "line": line,
            "source": self.source(frame),
        })
    }
}

fn variable(it: &Variable) -> Value {
    json!({
        "name": it.name,
        "type": it.type_name,
        "value": it.value,
        "isArgument": it.is_argument,
        "expression": it.expression,
        "parts": it.parts.iter().map(variable).collect::<Value>(),
    })
}
