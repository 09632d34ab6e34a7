//! What the page can ask for. `page/src/api.ts` has the form of each answer.

use crate::changes::{self, Question};
use crate::chart::{self, Chart};
use crate::cursor::{Aim, Cursor, Trouble, Wish};
use crate::http::{Request, Response, Status};
use crate::sources::Sources;
use crate::summary::summary;
use crate::transcript::{self, Transcript};
use crate::{Subject, messages};
use inspect::steps::{Direction, Stride};
use recording::moment::Moment;
use serde_json::{Value, json};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

/// The most rows, lanes and columns in one answer.
const MAX_ROWS: usize = 1000;
const MAX_LANES: usize = 256;
const MAX_COLUMNS: u64 = 8192;

const FILES: [(&str, &str, &[u8]); 4] = [
    ("", "text/html", include_bytes!("../page/index.html")),
    ("icon.svg", "image/svg+xml", include_bytes!("../page/icon.svg")),
    ("main.js", "text/javascript", include_bytes!("../page/dist/main.js")),
    ("page.css", "text/css", include_bytes!("../page/dist/page.css")),
];

pub struct Routes {
    subject: Arc<Subject>,
    chart: Arc<RwLock<Chart>>,
    /// It is begun when it is first asked for, which leaves the cores to the first picture.
    transcript: OnceLock<Arc<Mutex<Transcript>>>,
    sources: Arc<Sources>,
    cursor: Cursor,
    historian: changes::Historian,
}

fn refused(words: String) -> Response {
    Response::error(Status::Refused, words)
}

fn bad(words: &str) -> Response {
    Response::error(Status::Bad, words)
}

fn superseded() -> Response {
    Response::error(Status::Superseded, "a newer request has taken its place")
}

fn rows(request: &Request) -> Result<Range<usize>, Response> {
    let (first, count): (usize, usize) = (request.required("first")?, request.required("count")?);
    Ok(first..first.saturating_add(count.min(MAX_ROWS)))
}

fn columns(request: &Request) -> Result<u64, Response> {
    request.required("columns").map(|columns: u64| columns.clamp(1, MAX_COLUMNS))
}

impl Routes {
    pub fn start(subject: Subject) -> Self {
        let subject = Arc::new(subject);
        let sources = Arc::new(Sources::new(&subject));
        Self {
            chart: chart::start(&subject),
            transcript: OnceLock::new(),
            cursor: Cursor::start(&subject, &sources),
            historian: changes::Historian::start(&subject),
            sources,
            subject,
        }
    }

    pub fn answer(&self, request: &Request, path: &str) -> Response {
        match FILES.iter().find(|file| file.0 == path && request.method == "GET") {
            Some(&(_, kind, bytes)) => Response::file(kind, bytes),
            None => self.ask(request, path).map_or_else(|error| error, |it| Response::json(&it)),
        }
    }

    fn ask(&self, request: &Request, path: &str) -> Result<Value, Response> {
        let subject = &*self.subject;
        Ok(match (request.method.as_str(), path) {
            ("GET", "summary") => summary(subject, &self.chart()),
            ("GET", "lanes") => self.lanes(request)?,
            ("GET", "output") => self.transcript().rows(rows(request)?),
            ("GET", "place") => self.place(request.required("at")?),
            ("GET", "event") => {
                json!((subject.words.event)(&subject.recording, request.required("at")?))
            }
            ("GET", "messages") => {
                let exchange = (subject.exchange)(&subject.recording, request.required("at")?);
                messages::json(&exchange.map_err(refused)?)
            }
            ("GET", "source") => self.sources.text(request.required("id")?).map_err(refused)?,
            ("POST", "go") => self.go(request, self.aim(request)?)?,
            ("POST", "step") => self.go(request, step(request)?)?,
            ("POST", "stop") => {
                self.cursor.stop();
                Value::Null
            }
            ("POST", "history") => json!(self.historian.ask(question(request)?)),
            ("POST", "forget") => {
                self.historian.stop();
                Value::Null
            }
            ("GET", "changes") => {
                let (rows, at) = (rows(request)?, request.optional("at")?);
                let read = self.historian.read(request.required("id")?, |it| it.rows(rows, at));
                read.ok_or_else(superseded)?
            }
            ("GET", "plot") => {
                let columns = columns(request)?;
                let read = self.historian.read(request.required("id")?, |it| it.plot(columns));
                read.ok_or_else(superseded)?
            }
            (method, _) => {
                return Err(Response::error(
                    Status::NotFound,
                    format!("there is no {method} {path}"),
                ));
            }
        })
    }

    fn chart(&self) -> impl std::ops::Deref<Target = Chart> {
        self.chart.read().expect("a panic ends the process")
    }

    fn transcript(&self) -> impl std::ops::Deref<Target = Transcript> {
        let transcript = self.transcript.get_or_init(|| transcript::start(&self.subject));
        transcript.lock().expect("a panic ends the process")
    }

    fn lanes(&self, request: &Request) -> Result<Value, Response> {
        let time: Range<u64> = request.required("from")?..request.required("to")?;
        let ids: String = request.required("ids")?;
        let ids = ids.split_terminator(',').take(MAX_LANES).map(str::parse::<usize>);
        let ids: Vec<_> =
            ids.collect::<Result<_, _>>().map_err(|_| bad("ids: they are numbers"))?;
        if time.is_empty() {
            return Err(bad("to: it must be after from"));
        }
        Ok(self.chart().picture(&ids, time, columns(request)?))
    }

    /// When a moment is, and how many lines had been written by then, as far as is known so far.
    fn place(&self, moment: Moment) -> Value {
        let (transcript, chart) = (self.transcript(), self.chart());
        json!({ "time": chart.time_of(moment), "written": transcript.written_by(moment, &chart) })
    }

    fn aim(&self, request: &Request) -> Result<Aim, Response> {
        let process = request.optional("process")?.unwrap_or(self.subject.process);
        if let Some(time) = request.optional("time")? {
            let logs = self.subject.logs(process).map_err(refused)?;
            let moment = self.chart().moment_at(&logs, time);
            return moment.map(Aim::Near).ok_or_else(|| refused("its log is not read yet".into()));
        }
        Ok(request.optional("at")?.map_or(Aim::Opening, |named| Aim::Named(named, process)))
    }

    fn go(&self, request: &Request, aim: Aim) -> Result<Value, Response> {
        let (thread, frame) = (request.optional("thread")?, request.optional("frame")?);
        self.cursor.go(Wish { aim, thread, frame }).map_err(|trouble| match trouble {
            Trouble::Superseded => superseded(),
            Trouble::Refused(words) => refused(words),
        })
    }
}

fn step(request: &Request) -> Result<Aim, Response> {
    let stride = match request.required::<String>("stride")?.as_str() {
        "instruction" => Stride::Instruction,
        "into" => Stride::Into,
        "over" => Stride::Over,
        "out" => Stride::Out,
        _ => return Err(bad("stride: it is instruction, into, over or out")),
    };
    let direction =
        if request.required("back")? { Direction::Backward } else { Direction::Forward };
    Ok(Aim::Step(request.required("at")?, stride, direction))
}

fn question(request: &Request) -> Result<Question, Response> {
    Ok(Question {
        expression: request.required("expression")?,
        at: request.required("at")?,
        thread: request.required("thread")?,
        frame: request.required("frame")?,
    })
}
