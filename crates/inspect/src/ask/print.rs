//! A print statement that is added after the fact.

use super::{ALL, Asker, Error, Location, Question, moment};
use protocol::enquiry::{Enquiry, Sample, Tap, What};
use protocol::program::{Operation, Program};
use recording::moment::Moment;
use recording::process::LogId;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use values::{Capture, Expression, Modules, Scope, Site, Style, Value};

/// What is printed, and where.
pub struct Query<'a> {
    /// The logs of the process.
    pub logs: &'a [LogId],
    /// A function, `FILE:LINE` or `*ADDRESS`.
    pub location: &'a str,
    /// What is printed.
    pub expressions: &'a [String],
    /// It is printed only if this holds.
    pub condition: Option<&'a str>,
}

/// One time that the statement ran.
pub struct Hit<'a> {
    /// When.
    pub moment: Moment,
    /// In which thread.
    pub thread: u32,
    /// Where.
    pub location: &'a Location,
    /// As gdb would print them.
    pub values: Vec<String>,
}

struct Printer<'p> {
    location: &'p str,
    expressions: Vec<Expression>,
    condition: Option<Expression>,
    /// By their taps' ids.
    sites: Vec<(Location, Vec<Capture>)>,
    has_lost_condition: bool,
    visit: &'p mut dyn FnMut(Hit) -> ControlFlow<()>,
}

impl Asker<'_> {
    /// Shows `visit` each hit. Says whether the condition was optimised out at any place, whose
    /// hits are then left out.
    pub fn print(
        &self,
        query: &Query,
        visit: &mut dyn FnMut(Hit) -> ControlFlow<()>,
    ) -> Result<bool, Error> {
        let mut printer = Printer {
            location: query.location,
            expressions: query
                .expressions
                .iter()
                .map(|it| Expression::parse(it))
                .collect::<Result<_, _>>()?,
            condition: query.condition.map(Expression::parse).transpose()?,
            sites: Vec::new(),
            has_lost_condition: false,
            visit,
        };
        for stretch in self.stretches(query.logs) {
            if !self.sweep(&mut self.open(&stretch, 0)?, ALL, true, &mut printer)? {
                break;
            }
        }
        Ok(printer.has_lost_condition)
    }
}

/// What `expression` means in each of `scopes`. A name that only some have was optimised out in the
/// others.
fn meanings(expression: &Expression, scopes: &[Scope]) -> Result<Vec<Value>, values::Error> {
    let all: Vec<_> = scopes.iter().map(|scope| expression.compile(scope)).collect();
    let is_known = all.iter().any(Result::is_ok);
    let forgive = |it| match it {
        Err(values::Error::Unknown(..)) if is_known => Ok(Value::absent()),
        other => other,
    };
    all.into_iter().map(forgive).collect()
}

impl Question for Printer<'_> {
    fn plan(&mut self, modules: &Modules) -> Result<Enquiry, values::Error> {
        let places = values::places(modules, self.location)?.into_iter();
        let places: BTreeMap<_, _> =
            places.map(|it| (it.address, (Site::at_view(it.address, it.view), it.frame))).collect();
        let scopes: Vec<_> =
            places.values().map(|(site, frame)| Scope::at(modules, site, frame)).collect();
        let all = self
            .expressions
            .iter()
            .map(|it| meanings(it, &scopes))
            .collect::<Result<Vec<_>, _>>()?;
        let conditions = self.condition.as_ref().map(|it| meanings(it, &scopes)).transpose()?;
        let mut taps = Vec::new();
        for (index, (&address, scope)) in places.keys().zip(&scopes).enumerate() {
            let captures = all.iter().map(|it| Capture::new(it[index].clone(), modules));
            let captures = captures.collect::<Result<Vec<_>, _>>()?;
            let condition = conditions.as_ref().map(|it| it[index].condition()).transpose()?;
            self.has_lost_condition |= condition == Some(None);
            taps.push(Tap {
                id: self.sites.len().try_into().unwrap_or(u32::MAX),
                range: address..address.saturating_add(1),
                condition: condition.map(|it| it.unwrap_or(Program(vec![Operation::Constant(0)]))),
                takes: captures.iter().flat_map(Capture::takes).cloned().collect(),
            });
            let found = Location::of(modules, address);
            let location =
                Location { function: scope.function_name().or(found.function.clone()), ..found };
            self.sites.push((location, captures));
        }
        Ok(Enquiry::Taps(taps))
    }

    fn sample(&mut self, log: LogId, sample: &Sample) -> ControlFlow<()> {
        let What::Tap(id) = sample.what else { return ControlFlow::Continue(()) };
        let Some((location, captures)) = self.sites.get(id as usize) else {
            return ControlFlow::Continue(());
        };
        let mut taken = sample.taken;
        let values = captures.iter().map(|it| it.show(&mut taken, Style::Alone)).collect();
        (self.visit)(Hit {
            moment: moment(log, sample.at),
            thread: sample.thread,
            location,
            values,
        })
    }
}
