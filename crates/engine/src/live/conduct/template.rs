//! A test at the end of its prelude, from which trials are forked, and which then goes on itself.

use super::lane::{self, Reopened};
use super::{Stage, conductor, ending, points, turns};
use crate::live::descriptors::with_room;
use crate::live::host::kernel;
use crate::live::space::{Space, Turn};
use crate::live::task::Task;
use crate::process::{checked, descriptor};
use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;
use linux_raw_sys::general::{__NR_dup2, __NR_wait4, __WALL};
use machine::Probes;
use machine::host::signals::{FAULTS, set_mask};
use protocol::channel;
use protocol::explore::{self, Directive, Greeting, MAX_INPUT, Mapped, Order};
use protocol::live::Report;
use rustix::fd::{AsFd, AsRawFd, OwnedFd};
use rustix::fs::{FileType, MemfdFlags, Mode, OFlags, RawDir, fstat, memfd_create, open};
use rustix::io::{Errno, Result, pwrite, read};

/// Sends `greeting` to the explorer, and returns the channel that it went on.
pub fn greet(space: &mut Space, greeting: &Greeting) -> Option<OwnedFd> {
    let (ours, theirs) = with_room(channel::pair).ok()?;
    explore::send(ours.as_fd(), greeting, None).ok()?;
    space.log.commit();
    space.log.send(&Report::Greeting, &[theirs.as_fd()]);
    Some(ours)
}

/// Returns in each trial, and at last in the template.
#[cold]
pub fn serve(task: &mut Task, turn: &mut Turn) {
    set_mask(!FAULTS);
    task.host.set_attention(true);
    let mut files = survey(task, turn);
    let mappings = turn.log.contents.mappings(turn.machine.regions(), 0);
    let mapped = mappings.filter_map(|(range, region, content)| {
        let (content, offset) = content?;
        Some(Mapped { range, is_executable: region.is_executable(), content, offset })
    });
    let greeting = Greeting::Template(turn.log.position().0, mapped.collect());
    let (channel, mut lanes) = (greet(turn, &greeting), Vec::new());
    let performance = loop {
        let Some(ours) = &channel else { break None };
        match explore::receive(ours.as_fd()) {
            Ok(Some((Directive::Prepare(code, scopes), _))) => {
                conductor(turn).points.prepare(code, scopes);
                points::set_sites(turn, &[], true);
                turns::add_player(turn, Rc::clone(&task.thread), &task.registers);
            }
            Ok(Some((Directive::Lane, Some(lane)))) => {
                match checked(turn.slots.fork(task.host, 0, &mut 0)) {
                    Ok(0) => {
                        drop(channel);
                        let order = lane::run(task, turn, lane, &files);
                        return begin(task, turn, &order);
                    }
                    forked => lanes.extend(forked),
                }
            }
            Ok(Some((Directive::KeepInput, _))) => {
                let is_kept = keep_input().is_ok();
                files = survey(task, turn);
                let _ = explore::send(ours.as_fd(), &is_kept, None);
            }
            Ok(Some((Directive::Perform { order, is_launcher }, _))) => {
                break Some((order, is_launcher));
            }
            Ok(Some((Directive::Quit, _))) => ending::die(task, turn),
            _ => break None,
        }
    };
    for lane in lanes {
        kernel::call(__NR_wait4, &[lane, 0, __WALL.into()]);
    }
    turn.log.duties.explores = performance.as_ref().is_some_and(|it| it.1);
    match performance {
        Some((order, _)) => {
            conductor(turn).stage = Stage::Performance;
            points::set_sites(turn, &order.sites, false);
            begin(task, turn, &order);
        }
        None => {
            turn.conductor = None;
            turn.machine.set_probes(Probes::default());
        }
    }
}

fn begin(task: &mut Task, space: &mut Space, order: &Order) {
    space.machine.take_lessons();
    let ours = conductor(space);
    ours.cast.obey(order);
    ours.points.obey(order);
    ours.mishaps.obey(order);
    (ours.progress.limit, ours.is_alone, task.player) = (order.steps, order.is_alone, Some(0));
}

/// Finds out what the program's descriptors are, and returns those whose offsets each trial needs its own of.
fn survey(task: &Task, space: &mut Space) -> Vec<Reopened> {
    let (ours, process, mut files) = (conductor(space), task.process.borrow(), Vec::new());
    (ours.input, ours.company.inherited) = Default::default();
    for fd in open_descriptors().into_iter().filter(|fd| !process.hidden.range().contains(fd)) {
        let Ok(status) = fstat(descriptor(fd)) else { continue };
        match FileType::from_raw_mode(status.st_mode) {
            _ if process.streams.of(fd).is_some() => {}
            FileType::RegularFile | FileType::Directory => files.extend(Reopened::of(fd)),
            FileType::CharacterDevice
                if rustix::fs::major(status.st_rdev) == crate::live::streams::MEMORY_DEVICES => {}
            _ if fd == 0 => ours.input = Some((status.st_dev, status.st_ino)),
            _ => ours.company.inherited.push(fd),
        }
    }
    files
}

/// These, and the one that they were listed by.
fn open_descriptors() -> Vec<i32> {
    let Ok(folder) = open(c"/proc/self/fd", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    else {
        return vec![0];
    };
    let (mut buffer, mut found) = (Vec::with_capacity(4096), Vec::new());
    let mut entries = RawDir::new(&folder, buffer.spare_capacity_mut());
    while let Some(Ok(entry)) = entries.next() {
        found.extend(entry.file_name().to_str().ok().and_then(|name| name.parse::<i32>().ok()));
    }
    found
}

/// Puts in place of standard input a file that holds all of it.
fn keep_input() -> Result<()> {
    let (file, mut buffer, mut length) =
        (memfd_create(c"input", MemfdFlags::CLOEXEC)?, vec![0; 1 << 16], 0);
    loop {
        match read(descriptor(0), &mut buffer[..]) {
            Ok(0) => break,
            Ok(count)
                if length < MAX_INPUT && pwrite(&file, &buffer[..count], length)? == count =>
            {
                length += count as u64
            }
            Ok(_) => return Err(Errno::FBIG),
            Err(Errno::AGAIN) => {
                let mut asked = [rustix::event::PollFd::from_borrowed_fd(
                    descriptor(0),
                    rustix::event::PollFlags::IN,
                )];
                rustix::event::poll(&mut asked, None)?;
            }
            Err(error) => return Err(error),
        }
    }
    checked(kernel::call(__NR_dup2, &[file.as_raw_fd().cast_unsigned().into(), 0])).map(drop)
}
