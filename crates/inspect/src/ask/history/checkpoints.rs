//! Looks at a value in checkpoints, with no replay.

use super::{Change, Spans, Subject, Visit, Wanted, number};
use crate::ask::standing::Standing;
use crate::ask::{Asker, Error, Location, moment};
use protocol::enquiry::Writer;
use protocol::program::Subject as _;
use protocol::steer::{Position, State};
use values::Style;

impl Asker<'_> {
    /// Each checkpoint in `spans`: the index of its span, and where it is.
    fn points(&self, spans: &Spans) -> Vec<(usize, Position)> {
        let all = spans.iter().enumerate().flat_map(|(index, (stretch, span))| {
            let positions = self.recording.checkpoints(stretch).map(|it| Position::after(it.event));
            positions.filter(|it| span.contains(it)).map(move |it| (index, it))
        });
        all.collect()
    }

    /// The value at a checkpoint, unless it isn't loaded there or its condition doesn't hold.
    fn look(
        &self,
        wanted: &Wanted,
        subject: &Subject,
        spans: &Spans,
        (index, at): (usize, Position),
    ) -> Result<Option<Change>, Error> {
        let history = self.open(&spans[index].0, at.event)?;
        let (here, thread) = (history.here(), history.here().last_thread());
        let (modules, mut standing) =
            (self.modules(&here.mappings()?), Standing::new(here, thread)?);
        let meaning = match subject.meanings(wanted, &modules) {
            Err(values::Error::Unknown(..)) => None,
            meanings => meanings?.pop().map(|it| it.1),
        };
        let holds = |it: &_| {
            protocol::program::Program::run(it, &mut standing).is_ok_and(|[_, top]| top != 0)
        };
        let Some(meaning) = meaning.filter(|it| it.until.as_ref().is_none_or(holds)) else {
            return Ok(None);
        };
        let value = meaning.capture.evaluate(&mut standing, Style::Alone);
        let rip = u8::try_from(State::RIP).ok().and_then(|it| standing.register(it));
        let location = rip.map(|rip| Location::of(&modules, rip)).unwrap_or_default().into();
        let (moment, number) = (moment(here.log(), at), number(&value));
        Ok(Some(Change {
            moment,
            value,
            number,
            thread,
            location,
            within: None,
            writer: Writer::None,
        }))
    }

    /// Shows `visit` the value at each checkpoint, or at the first where a condition holds.
    pub(super) fn sample(
        &self,
        wanted: &Wanted,
        subject: &Subject,
        spans: &Spans,
        visit: Visit,
    ) -> Result<(), Error> {
        for point in self.points(spans) {
            let change = self.look(wanted, subject, spans, point)?;
            if change.is_some_and(|it| visit(it).is_break() || wanted.until.is_some())
                || (self.pause)().is_break()
            {
                break;
            }
        }
        Ok(())
    }

    /// What is left of `spans` from the last checkpoint at which a condition doesn't hold.
    pub(super) fn bisect(
        &self,
        wanted: &Wanted,
        subject: &Subject,
        mut spans: Spans,
    ) -> Result<Spans, Error> {
        let points = self.points(&spans);
        let (mut low, mut high) = (0, points.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.look(wanted, subject, &spans, points[middle])? {
                Some(_) => high = middle,
                None => low = middle + 1,
            }
        }
        if let Some(&(index, at)) = low.checked_sub(1).map(|last| &points[last]) {
            spans.drain(..index);
            spans[0].1.start = at;
        }
        Ok(spans)
    }
}
