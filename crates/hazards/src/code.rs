//! Whose code is where, and which of glibc's functions are known by name.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use serde::{Deserialize, Serialize};

const PAGE: u64 = 4096;
/// `syscall` is shorter than this, and no other function that begins so near makes a futex call.
const SYSCALL_LENGTH: u64 = 48;

/// Whose code an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The program's, or that of a library that it chose.
    Program,
    /// That of the compiler's support libraries.
    Support,
    /// glibc's.
    Libc,
}

/// What a function of glibc's does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hook {
    /// Returns a block of the heap.
    Allocate,
    /// Stores one where its first argument points.
    AllocateThrough,
    /// Returns one in place of its first argument.
    Reallocate,
    /// Gives its first argument back to the heap.
    Free,
    /// Waits for a mutex, for as long as it takes.
    Lock,
    /// Waits for a spin lock.
    SpinLock,
    /// Waits for a condition, and gives up the mutex in its second argument meanwhile.
    Wait,
    /// Waits for a thread to end.
    Join,
    /// Does anything else to the object in its first argument.
    Touch,
    /// Runs destructors, and ends the process.
    Exit,
}

#[rustfmt::skip]
const HOOKS: &[(Hook, &[&str])] = &[
    (Hook::Allocate, &["malloc", "calloc", "memalign", "aligned_alloc", "valloc", "pvalloc"]),
    (Hook::AllocateThrough, &["posix_memalign"]),
    (Hook::Reallocate, &["realloc"]),
    (Hook::Free, &["free"]),
    (Hook::Lock, &["pthread_mutex_lock", "mtx_lock"]),
    (Hook::SpinLock, &["pthread_spin_lock"]),
    (Hook::Wait, &["pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "cnd_wait", "cnd_timedwait"]),
    (Hook::Join, &["pthread_join", "thrd_join"]),
    (Hook::Exit, &["exit"]),
    (Hook::Touch, &[
        "pthread_mutex_trylock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_mutex_unlock",
        "pthread_mutex_destroy", "pthread_cond_signal", "pthread_cond_broadcast", "pthread_cond_destroy",
        "pthread_rwlock_rdlock", "pthread_rwlock_tryrdlock", "pthread_rwlock_timedrdlock", "pthread_rwlock_clockrdlock",
        "pthread_rwlock_wrlock", "pthread_rwlock_trywrlock", "pthread_rwlock_timedwrlock", "pthread_rwlock_clockwrlock",
        "pthread_rwlock_unlock", "pthread_spin_trylock", "pthread_spin_unlock", "pthread_barrier_wait", "pthread_once",
        "pthread_cancel", "pthread_detach", "pthread_tryjoin_np", "pthread_timedjoin_np", "pthread_clockjoin_np",
        "sem_wait", "sem_trywait", "sem_timedwait", "sem_clockwait", "sem_post", "sem_getvalue", "sem_destroy",
        "mtx_trylock", "mtx_timedlock", "mtx_unlock", "cnd_signal", "cnd_broadcast", "call_once",
    ]),
];

/// A function of glibc's that is taken whole, as something that its caller does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Routine {
    /// Like `memcpy`.
    Copy,
    /// Like `memset`.
    Fill,
    /// Like `memcmp`.
    Compare,
    /// Like `strlen`.
    Measure,
    /// Like `atoi`. Of the texts of this and the next three, only the first byte is taken to be
    /// touched.
    ReadText,
    /// Like `strcmp`.
    ReadTexts,
    /// Like `sprintf`.
    WriteText,
    /// Like `strcpy`.
    CopyText,
    /// Like `flockfile`.
    LockStream,
    /// Like `funlockfile`.
    UnlockStream,
}

#[rustfmt::skip]
const ROUTINES: &[(Routine, &[&str])] = &[
    (Routine::Copy, &["memcpy", "memmove"]),
    (Routine::Fill, &["memset"]),
    (Routine::Compare, &["memcmp", "__memcmpeq"]),
    (Routine::Measure, &["strlen"]),
    (Routine::ReadText, &[
        "atoi", "atol", "atof", "strtol", "strtoul", "strtod", "strchr", "strrchr", "strdup", "puts", "fputs", "sscanf",
        "__isoc99_sscanf", "__isoc23_sscanf", "__isoc23_strtol", "__isoc23_strtoul",
    ]),
    (Routine::ReadTexts, &["strcmp", "strcasecmp"]),
    (Routine::WriteText, &["sprintf", "__sprintf_chk"]),
    (Routine::CopyText, &["strcpy", "stpcpy", "__strcpy_chk", "__stpcpy_chk"]),
    (Routine::LockStream, &["flockfile", "ftrylockfile"]),
    (Routine::UnlockStream, &["funlockfile"]),
];

/// What is known of the files that a process has mapped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    /// The code that is not the program's. The last that holds an address counts.
    roles: Vec<(Range<u64>, Role)>,
    libc_data: Vec<Range<u64>>,
    /// The code of all files, which is taken not to change.
    texts: Vec<Range<u64>>,
    hooks: BTreeMap<u64, Hook>,
    routines: BTreeMap<u64, Routine>,
}

impl Role {
    /// That of the file called `name`, with no folder.
    pub fn of_file(name: &[u8]) -> Self {
        let is_among = |stems: &[&str]| {
            let rest = stems.iter().filter_map(|stem| name.strip_prefix(stem.as_bytes()));
            rest.into_iter().any(|rest| rest.starts_with(b".so") || rest.starts_with(b"-2."))
        };
        if is_among(&["libc", "libpthread", "libm", "libdl", "librt", "ld", "ld-linux-x86-64"]) {
            Self::Libc
        } else if is_among(&["libstdc++", "libc++", "libc++abi", "libgcc_s", "libunwind"]) {
            Self::Support
        } else {
            Self::Program
        }
    }
}

/// The addresses of those `offsets` that `range` maps, which begins at `first`.
fn placed(offsets: Vec<u64>, range: &Range<u64>, first: u64) -> impl Iterator<Item = u64> {
    let place = move |at: u64| range.start.checked_add(at.checked_sub(first)?);
    offsets.into_iter().filter_map(place).filter(|at| range.contains(at))
}

impl Code {
    /// `range` maps a file of this `role` from `offset`. `find` gives the offsets of the functions
    /// that have a name there, and of all among which an IFUNC of that name chooses.
    pub fn add(
        &mut self,
        (range, offset): (Range<u64>, u64),
        is_executable: bool,
        role: Role,
        find: impl Fn(&str) -> Vec<u64>,
    ) {
        self.texts.extend(is_executable.then(|| range.clone()));
        match (role, is_executable) {
            (Role::Program, _) | (Role::Support, false) => {}
            // The locks of the standard streams are among the zeros that follow the file's data.
            (Role::Libc, false) => self.libc_data.push(range.start..range.end + PAGE),
            (Role::Support, true) => self.roles.push((range, role)),
            (Role::Libc, true) => {
                self.roles.push((range.clone(), role));
                let entries = |name| placed(find(name), &range, offset);
                for &(hook, names) in HOOKS {
                    let addresses = names.iter().flat_map(|name| entries(name));
                    self.hooks.extend(addresses.map(|address| (address, hook)));
                }
                for &(routine, names) in ROUTINES {
                    let addresses = names.iter().flat_map(|name| entries(name));
                    self.routines.extend(addresses.map(|address| (address, routine)));
                }
                // The calls that it makes are the program's own.
                let raw = entries("syscall").map(|at| (at..at + SYSCALL_LENGTH, Role::Program));
                self.roles.extend(raw);
            }
        }
    }

    /// Whose code is at `address`.
    pub fn role(&self, address: u64) -> Role {
        self.roles.iter().rfind(|it| it.0.contains(&address)).map_or(Role::Program, |it| it.1)
    }

    /// The addresses of the functions that are known. Each needs a probe.
    pub fn hooked(&self) -> impl Iterator<Item = u64> {
        self.hooks.keys().chain(self.routines.keys()).copied()
    }

    pub(crate) fn hook(&self, address: u64) -> Option<Hook> {
        self.hooks.get(&address).copied()
    }

    pub(crate) fn routine(&self, address: u64) -> Option<Routine> {
        self.routines.get(&address).copied()
    }

    pub(crate) fn is_text(&self, address: u64) -> bool {
        self.texts.iter().any(|range| range.contains(&address))
    }

    pub(crate) fn is_libc_data(&self, address: u64) -> bool {
        self.libc_data.iter().any(|range| range.contains(&address))
    }
}
