//! Building a program, recording it, and running a script of gdb's on that.

use std::fs;
use std::path::Path;

use crate::support::job::Outcome;
use crate::support::sandbox::{BACKSPIN, Sandbox, input};

/// Where `scripts/setup` puts the newest gdb.
const NEWEST: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../newest-gdb/bin");

/// A gdb, by the folder that it is in.
#[derive(Clone, Copy, PartialEq)]
pub struct Gdb(&'static str);

impl Gdb {
    pub const SYSTEM: Self = Self("/usr/bin");
    pub const NEWEST: Self = Self(NEWEST);
    pub const BOTH: [Self; 2] = [Self::SYSTEM, Self::NEWEST];

    pub fn program(self) -> String {
        let program = format!("{}/gdb", self.0);
        assert!(Path::new(&program).exists(), "{program} is missing: run scripts/setup");
        program
    }

    /// The setting with which backspin finds it.
    pub fn path(self) -> String {
        format!("PATH={}:/usr/bin:/bin", self.program().trim_end_matches("/gdb"))
    }

    /// Runs `script` in `backspin ARGS --batch`, and returns both of its streams as one.
    #[track_caller]
    pub fn run(self, sandbox: &Sandbox, args: &[&str], script: &str) -> Transcript {
        let (file, path) = (sandbox.path("script"), self.path());
        fs::write(&file, script).unwrap();
        let start = ["sh", "-c", "exec \"$@\" 2>&1", "sh", "env", &path, BACKSPIN, args[0]];
        Transcript(sandbox.run(&[&start, &["--batch", "-x", &file][..], &args[1..]].concat()))
    }

    #[track_caller]
    pub fn debug(self, sandbox: &Sandbox, script: &str) -> Transcript {
        Transcript(self.run(sandbox, &["debug"], script).0.expect_status(0))
    }
}

pub struct Transcript(pub Outcome);

impl Transcript {
    /// Checks that it holds these texts, in this order.
    #[track_caller]
    pub fn expect(self, texts: &[&str]) -> Self {
        let all = self.0.out();
        let mut rest = all.as_str();
        for text in texts {
            let Some((_, after)) = rest.split_once(text) else {
                panic!("expected {text:?} in the last {} bytes of:\n{all}", rest.len());
            };
            rest = after;
        }
        self
    }

    #[track_caller]
    pub fn expect_no(self, text: &str) -> Self {
        assert!(!self.0.out().contains(text), "expected no {text:?} in:\n{}", self.0.out());
        self
    }

    /// The lines that are a moment and nothing else, as `when` prints them.
    pub fn moments(&self) -> Vec<String> {
        let is_moment = |line: &&str| line.parse::<recording::moment::Moment>().is_ok();
        self.0.out().lines().filter(is_moment).map(String::from).collect()
    }
}

/// Compiles a file of `tests/inputs/debug` into the working folder.
#[track_caller]
pub fn compile(sandbox: &Sandbox, source: &str, output: &str, flags: &[&str]) {
    let compiler = if source.ends_with(".cpp") { "g++" } else { "gcc" };
    let source = input(&format!("debug/{source}"));
    sandbox.run(&[&[compiler, "-g", &source, "-o", output], flags].concat()).expect_status(0);
}

/// `FILE:LINE` of the line of such a file that ends with this comment.
pub fn line(source: &str, comment: &str) -> String {
    let text = fs::read_to_string(input(&format!("debug/{source}"))).unwrap();
    let index = text.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap();
    format!("{}:{}", source.rsplit('/').next().unwrap(), index + 1)
}

/// A recording of `overrun.c`, which reads `hello` and dies of SIGSEGV.
pub fn overrun() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "overrun.c", "overrun", &[]);
    let mut job = sandbox.start_recording(&["./overrun"]);
    job.send("hello\n");
    job.finish().expect_status(139);
    sandbox
}

/// A recording of `threads.c`, which aborts.
pub fn threads() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "threads.c", "threads", &["-pthread"]);
    compile(&sandbox, "plugin.c", "plugin.so", &["-shared", "-fPIC"]);
    sandbox.record(&["./threads", "./plugin.so"]).expect_status(134);
    sandbox
}

/// The end of history, in the words of any gdb.
pub fn history_ends(gdb: Gdb) -> &'static str {
    if gdb == Gdb::NEWEST { "Reached end of recorded history" } else { " history" }
}
