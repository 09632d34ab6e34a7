//! One test's own folders and environment.

use std::cell::Cell;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

use super::job::{Job, Outcome};
use super::program::{Program, files_under};

/// The binary under test.
pub const BACKSPIN: &str = env!("CARGO_BIN_EXE_backspin");

/// Finds Debian's programs, and no version manager's.
const PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

static KEEPER: LazyLock<PathBuf> = LazyLock::new(|| Program::fixture("keeper").build("pie"));

/// If `BACKSPIN_TEST_KEEP` is set, its folder outlives it.
pub struct Sandbox {
    folder: TempDir,
    jobs: Cell<u32>,
}

impl Sandbox {
    pub fn new() -> Self {
        let keep = std::env::var_os("BACKSPIN_TEST_KEEP").is_some();
        let folder = tempfile::Builder::new()
            .prefix("backspin-test-")
            .permissions(Permissions::from_mode(0o755))
            .disable_cleanup(keep)
            .tempdir()
            .unwrap();
        if keep {
            eprintln!("keeping {}", folder.path().display());
        }
        let sandbox = Self { folder, jobs: Cell::new(0) };
        fs::create_dir(sandbox.work()).unwrap();
        sandbox
    }

    /// An absolute path beside the working folder.
    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).into_os_string().into_string().unwrap()
    }

    /// Where commands run.
    pub fn work(&self) -> PathBuf {
        self.path("work").into()
    }

    /// Deletes the working folder, and makes an empty one.
    pub fn clear_work(&self) {
        fs::remove_dir_all(self.work()).unwrap();
        fs::create_dir(self.work()).unwrap();
    }

    /// Copies an executable to the working folder.
    pub fn install(&self, executable: impl AsRef<Path>, name: &str) {
        // If this process wrote the file, another test's fork could hold it open and make it busy.
        let from = executable.as_ref().to_str().unwrap();
        self.run(&["install", from, name]).expect_status(0);
    }

    pub fn install_fixture(&self, name: &str) {
        let fixture = Program::fixture(name);
        self.install(fixture.build(&fixture.links[0]), name);
    }

    /// Starts a command on three pipes, unless `adjust` gives it something else.
    pub fn start_with(&self, words: &[&str], adjust: impl FnOnce(&mut Command)) -> Job {
        let pid_file = self.path(&format!("job-{}.pid", self.jobs.replace(self.jobs.get() + 1)));
        let mut keeper = Command::new(&*KEEPER);
        keeper.arg(&pid_file).args(words).current_dir(self.work());
        keeper.env_clear().env("PATH", PATH).env("HOME", self.work()).env("TMPDIR", self.work());
        keeper.env("BACKSPIN_HOME", self.path("recordings")).env("BACKSPIN", BACKSPIN);
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        adjust(&mut keeper);
        Job::start(format!("`{}`", words.join(" ")), keeper, pid_file.into())
    }

    pub fn start(&self, words: &[&str]) -> Job {
        self.start_with(words, |_| {})
    }

    #[track_caller]
    pub fn run(&self, words: &[&str]) -> Outcome {
        self.start(words).finish()
    }

    #[track_caller]
    pub fn backspin(&self, args: &[&str]) -> Outcome {
        self.run(&[&[BACKSPIN], args].concat())
    }

    pub fn start_recording(&self, command: &[&str]) -> Job {
        self.start(&[&[BACKSPIN, "record", "--"], command].concat())
    }

    #[track_caller]
    pub fn record(&self, command: &[&str]) -> Outcome {
        self.start_recording(command).finish()
    }

    /// Checks that the latest recording replays as `recorded` and verifies, with the working
    /// folder's files gone, and that neither makes a file there.
    #[track_caller]
    pub fn expect_replay(&self, recorded: &Outcome) {
        self.clear_work();
        self.backspin(&["replay"]).expect_same_as(recorded);
        self.backspin(&["verify"]).expect_status(0);
        let empty = fs::read_dir(self.work()).unwrap().next().is_none();
        assert!(empty, "replay made files or folders: {:?}", files_under(&self.work()));
    }
}
