//! Stands between a debugger and the user, since a debugger prints a recording's names as they are.
//!
//! An interactive one gets a terminal of its own. That is not its controlling terminal, so the
//! user's still sends it the signals of keys such as Ctrl-C.

use crate::sieve::{Allowed, Sieve};
use crate::streams::Raw;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::fstat;
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::process::{Signal, kill_current_process_group};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{LocalModes, OptionalActions, Termios, isatty};
use rustix::termios::{tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::{self, JoinHandle};

/// How soon a new size of the window, or a return from Ctrl-Z, is noticed.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// How many reads follow the debugger's end at most, since a child of its may write on.
const LAST_READS: usize = 64;

/// Dropping it shows the last of the output, and gives the terminal back.
pub struct Screen {
    /// Closing it tells the relays to end.
    end: Option<PipeWriter>,
    relays: Vec<JoinHandle<()>>,
}

/// Carries one stream of the debugger's to one of ours.
struct Relay {
    from: OwnedFd,
    to: Raw,
    sieve: Sieve,
    keyboard: Option<Keyboard>,
}

/// Our standard input, while its keys go to the debugger's terminal.
struct Keyboard {
    usual: Termios,
    typed: Vec<u8>,
}

fn is_same(one: BorrowedFd, other: BorrowedFd) -> bool {
    let identity = |fd| fstat(fd).map(|it| (it.st_dev, it.st_ino));
    identity(one) == identity(other)
}

impl Screen {
    /// Returns the debugger's standard streams too, where they are not ours.
    pub fn open(is_interactive: bool) -> io::Result<(Self, [Option<OwnedFd>; 3])> {
        let (ended, end) = io::pipe()?;
        let has_terminal = is_interactive && isatty(stdin()) && isatty(stdout());
        let (first, output) = if has_terminal { Relay::terminal() } else { Relay::pipe(stdout()) }?;
        // One relay keeps the order of the two.
        let (second, errors) = if is_same(stdout(), stderr()) {
            (None, output.try_clone()?)
        } else {
            Relay::pipe(stderr()).map(|(relay, errors)| (Some(relay), errors))?
        };
        let input = has_terminal.then(|| output.try_clone()).transpose()?;
        let mut screen = Self { end: Some(end), relays: Vec::new() };
        for relay in [first].into_iter().chain(second) {
            let ended = ended.try_clone()?;
            screen.relays.push(thread::Builder::new().spawn(move || drop(relay.run(&ended)))?);
        }
        Ok((screen, [input, Some(output), Some(errors)]))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.end = None;
        self.relays.drain(..).for_each(|relay| drop(relay.join()));
    }
}

impl Relay {
    fn pipe(to: BorrowedFd<'static>) -> io::Result<(Self, OwnedFd)> {
        let (from, theirs) = io::pipe()?;
        let (from, sieve) = (from.into(), Sieve::new(Allowed::Nothing));
        Ok((Self { from, to: Raw(to), sieve, keyboard: None }, theirs.into()))
    }

    fn terminal() -> io::Result<(Self, OwnedFd)> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let from = openpt(flags)?;
        unlockpt(&from)?;
        let (theirs, usual) = (ioctl_tiocgptpeer(&from, flags)?, tcgetattr(stdin())?);
        tcsetattr(&theirs, OptionalActions::Now, &usual)?;
        tcsetwinsize(&theirs, tcgetwinsize(stdin())?)?;
        let keyboard = Some(Keyboard { usual, typed: Vec::new() });
        Ok((
            Self { from, to: Raw(stdout()), sieve: Sieve::new(Allowed::Drawing), keyboard },
            theirs,
        ))
    }

    /// An error ends it, and the debugger then finds its stream closed as ours is.
    fn run(mut self, ended: &PipeReader) -> io::Result<()> {
        ioctl_fionbio(&self.from, true)?;
        loop {
            let mut sources =
                vec![PollFd::new(ended, PollFlags::IN), PollFd::new(&self.from, PollFlags::IN)];
            if let Some(keyboard) = &self.keyboard {
                keyboard.follow(&self.from)?;
                sources.push(if keyboard.typed.is_empty() {
                    PollFd::from_borrowed_fd(stdin(), PollFlags::IN)
                } else {
                    PollFd::new(&self.from, PollFlags::OUT)
                });
            }
            match poll(&mut sources, Some(&TICK)) {
                Err(Errno::INTR) => continue,
                polled => polled?,
            };
            let [has_ended, _, has_keys] = [0, 1, 2]
                .map(|index| sources.get(index).is_some_and(|it| !it.revents().is_empty()));
            if has_ended {
                break;
            }
            self.carry()?;
            if let Some(keyboard) = self.keyboard.as_mut().filter(|_| has_keys) {
                keyboard.carry(self.from.as_fd())?;
            }
        }
        for _ in 0..LAST_READS {
            if !self.carry()? {
                break;
            }
        }
        self.to.write_all(&self.sieve.finish())
    }

    /// Says whether there was anything.
    fn carry(&mut self) -> io::Result<bool> {
        let mut buffer = [0; 16 << 10];
        match read(&self.from, &mut buffer) {
            Ok(0) | Err(Errno::AGAIN | Errno::IO) => Ok(false),
            length => self.to.write_all(&self.sieve.pass(&buffer[..length?])).map(|()| true),
        }
    }
}

impl Keyboard {
    /// Keeps our terminal from editing what is typed, and gives `theirs` its size.
    fn follow(&self, theirs: &OwnedFd) -> io::Result<()> {
        if tcgetattr(stdin())?.local_modes.contains(LocalModes::ICANON) {
            let mut raw = self.usual.clone();
            raw.make_raw();
            raw.local_modes |= self.usual.local_modes & LocalModes::ISIG;
            tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        }
        let size = tcgetwinsize(stdin())?;
        if tcgetwinsize(theirs)? != size {
            tcsetwinsize(theirs, size)?;
            // The debugger has had the terminal's own signal too early.
            kill_current_process_group(Signal::WINCH)?;
        }
        Ok(())
    }

    fn carry(&mut self, theirs: BorrowedFd) -> io::Result<()> {
        let mut buffer = [0; 1024];
        let done = if self.typed.is_empty() {
            read(stdin(), &mut buffer).map(|length| self.typed.extend(&buffer[..length]))
        } else {
            write(theirs, &self.typed).map(|length| drop(self.typed.drain(..length)))
        };
        match done {
            Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            done => Ok(done?),
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.usual);
    }
}
