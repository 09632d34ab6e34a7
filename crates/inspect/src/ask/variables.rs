//! The arguments and locals of a frame.

use super::standing::{Standing, activations};
use super::{Asker, Error};
use symbols::Activation;
use timeline::Replayer;
use values::{Capture, Frame, Modules, Scope, Site, Style, Value};

/// How deep a variable is taken apart, into how many parts at each level, and in all.
const MAX_DEPTH: usize = 3;
const MAX_PARTS: u64 = 32;
const MAX_ALL: usize = 150;

/// A variable, or a part of one.
#[derive(Clone, Debug)]
pub struct Variable {
    /// What it is called, or how it is reached from the whole.
    pub name: String,
    /// Its type's name.
    pub type_name: String,
    /// As gdb would print it.
    pub value: String,
    /// Whether it is an argument.
    pub is_argument: bool,
    /// What names it in its frame.
    pub expression: String,
    /// Its first fields or elements, or what it points to.
    pub parts: Vec<Variable>,
}

/// Each frame of a stack, inlined ones too: the index of its activation, and its depth in that.
pub(super) fn frames(modules: &Modules, activations: &[Activation]) -> Vec<(usize, usize)> {
    let depths = |(index, it): (usize, &Activation)| {
        (0..modules.describe(it.address).len()).map(move |depth| (index, depth))
    };
    activations.iter().enumerate().flat_map(depths).collect()
}

impl Asker<'_> {
    /// Those of the frame that has this index in the stack of `thread`.
    pub fn variables(
        &self,
        here: &Replayer,
        thread: u32,
        frame: usize,
    ) -> Result<Vec<Variable>, Error> {
        let modules = self.modules(&here.mappings()?);
        let activations = activations(here, &modules, thread)?;
        let Some(&(index, depth)) = frames(&modules, &activations).get(frame) else {
            return Ok(Vec::new());
        };
        let (activation, mut subject) = (&activations[index], Standing::new(here, thread)?);
        if index > 0 {
            subject = subject.in_caller(activation);
        }
        let site = Site::in_call(activation.address, activation.cfa, subject.thread_pointer());
        let all = Scope::at(&modules, &site, &Frame::Depth(depth)).variables().into_iter();
        let show = |it: values::Variable| {
            let mut opener = Opener { modules: &modules, subject: &mut subject, left: MAX_ALL };
            Variable {
                is_argument: it.is_argument,
                ..opener.open(&it.name, "", it.value, MAX_DEPTH)
            }
        };
        Ok(all.map(show).collect())
    }
}

struct Opener<'o, 'r> {
    modules: &'o Modules,
    subject: &'o mut Standing<'r>,
    left: usize,
}

impl Opener<'_, '_> {
    fn open(&mut self, name: &str, whole: &str, value: Value, depth: usize) -> Variable {
        let expression = format!("{whole}{name}");
        let parts = if depth > 0 && self.left > 0 {
            value.parts(self.subject, MAX_PARTS)
        } else {
            Vec::new()
        };
        self.left = self.left.saturating_sub(parts.len());
        Variable {
            name: name.trim_start_matches('.').into(),
            type_name: value.type_name().into(),
            value: Capture::of_start(value, self.modules).evaluate(self.subject, Style::Listed),
            is_argument: false,
            parts: parts
                .into_iter()
                .map(|(name, part)| self.open(&name, &expression, part, depth - 1))
                .collect(),
            expression,
        }
    }
}
