//! The lock that lets one thread of an address space run at a time.
//!
//! It is a ticket lock, so turns are fair. Whether a system call will block can't be known, and
//! passing the baton on for each would cost far more than the call. So the holder only *opens* it.
//! If the call returns soon, the holder closes it again and nothing has happened. If not, the first
//! in line takes it, and the holder queues like anyone else.
//!
//! Separate processes that share the address space can end with the baton in hand, or in line for
//! it. Once there are such, waiters look now and then whether the turn is a dead thread's.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use rustix::thread::futex::{self, Flags, Timespec};

/// How long a call may last before the baton is taken: several times a quick call, and about what
/// sleeping and waking would cost. The kernel's timer slack adds as much again.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000 };

/// How often the first in line looks before it sleeps. A thread that wakes another often waits
/// itself within microseconds.
const SPINS: u32 = 100;

/// How often waiters look for the dead.
const VIGIL: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// Shows its argument the seat of each thread that has ended.
pub type Deaths = fn(&mut dyn FnMut(&Seat));

/// Guards a `T`, which is set once, by [`Baton::start`].
pub struct Baton<T> {
    value: UnsafeCell<MaybeUninit<T>>,
    started: AtomicBool,
    next_ticket: AtomicU32,
    serving: AtomicU32,
    /// Counts openings and closings, so it is odd while the baton is open.
    opening: AtomicU64,
    /// Whether the first in line is looking at `opening` without being woken.
    watched: AtomicBool,
    /// What waiters sleep on. It changes whenever one should look again.
    epoch: AtomicU32,
    deaths: Deaths,
    expects_deaths: AtomicBool,
}

// SAFETY: only the holder reaches the value. What it owns or shares, however little `Send`, is
// likewise used only by whoever holds the baton.
unsafe impl<T> Sync for Baton<T> {}

/// Shows a thread's ticket to others, so that they can pass its turn on if it is killed.
#[derive(Default)]
pub struct Seat(AtomicU64);

impl Seat {
    pub fn is_empty(&self) -> bool {
        self.0.load(SeqCst) == 0
    }

    pub fn vacate(&self) {
        self.set(None);
    }

    fn set(&self, ticket: Option<u32>) {
        self.0.store(ticket.map_or(0, |ticket| u64::from(ticket) + 1), Relaxed);
    }
}

fn wake_bit(ticket: u32) -> NonZeroU32 {
    NonZeroU32::new(1 << (ticket % 32)).expect("one bit is set")
}

impl<T> Baton<T> {
    pub const fn new(deaths: Deaths) -> Self {
        Self {
            value: UnsafeCell::new(MaybeUninit::uninit()),
            started: AtomicBool::new(false),
            next_ticket: AtomicU32::new(1),
            serving: AtomicU32::new(0),
            opening: AtomicU64::new(0),
            watched: AtomicBool::new(false),
            epoch: AtomicU32::new(0),
            deaths,
            expects_deaths: AtomicBool::new(false),
        }
    }

    /// Sets the value. The caller has the first turn.
    pub fn start(&'static self, value: T, seat: &'static Seat) -> Held<T> {
        assert!(!self.started.swap(true, SeqCst));
        seat.set(Some(0));
        // SAFETY: the first ticket is given to nobody else, so no other has its turn yet.
        unsafe { (*self.value.get()).write(value) };
        Held { baton: self, seat }
    }

    /// Waits for a turn.
    pub fn take(&'static self, seat: &'static Seat) -> Held<T> {
        self.queue(seat);
        Held { baton: self, seat }
    }

    /// Passes on the turn that a dead thread had or was waiting for, if any.
    pub fn stand_in(&self, dead: &Seat) {
        if let Some(ticket) = dead.0.swap(0, SeqCst).checked_sub(1) {
            self.wait((ticket & 0xffff_ffff) as u32);
            self.pass();
        }
    }

    /// From now on, one process may end while another goes on.
    pub fn expect_deaths(&self) {
        self.expects_deaths.store(true, SeqCst);
    }

    fn pass_for_the_dead(&self) {
        (self.deaths)(&mut |seat| {
            let serving = u64::from(self.serving.load(SeqCst)) + 1;
            if seat.0.compare_exchange(serving, 0, SeqCst, SeqCst).is_ok() {
                self.pass();
            }
        });
    }

    fn queue(&self, seat: &Seat) {
        let ticket = self.next_ticket.fetch_add(1, SeqCst);
        seat.set(Some(ticket));
        self.wait(ticket);
    }

    fn wait(&self, ticket: u32) {
        let mut spins = SPINS;
        // An opening that is seen twice has lasted long enough, and so has one from before we came.
        let mut seen = self.opening.load(SeqCst);
        let mut watching = false;
        loop {
            let epoch = self.epoch.load(SeqCst);
            let ahead = ticket.wrapping_sub(self.serving.load(SeqCst));
            if ahead == 0 {
                break;
            }
            if ahead == 1 {
                let opening = self.opening.load(SeqCst);
                if opening % 2 == 1 && opening == seen && self.close(opening) {
                    // Only the holder opens it, and it can't pass the baton on while it is open.
                    self.serving.fetch_add(1, SeqCst);
                    continue;
                }
                if spins > 0 {
                    spins -= 1;
                    core::hint::spin_loop();
                    continue;
                }
                if opening != core::mem::replace(&mut seen, opening) || opening % 2 == 1 {
                    watching = true;
                    self.watched.store(true, SeqCst);
                    let _ = futex::wait(&self.epoch, Flags::PRIVATE, epoch, Some(&PATIENCE));
                    continue;
                }
                if core::mem::take(&mut watching) {
                    self.watched.store(false, SeqCst);
                    continue;
                }
            }
            if self.expects_deaths.load(Relaxed) {
                let _ = futex::wait(&self.epoch, Flags::PRIVATE, epoch, Some(&VIGIL));
                self.pass_for_the_dead();
            } else {
                let _ =
                    futex::wait_bitset(&self.epoch, Flags::PRIVATE, epoch, None, wake_bit(ticket));
            }
        }
        if watching {
            self.watched.store(false, SeqCst);
        }
    }

    fn close(&self, opening: u64) -> bool {
        self.opening.compare_exchange(opening, opening + 1, SeqCst, SeqCst).is_ok()
    }

    fn pass(&self) {
        let ticket = self.serving.fetch_add(1, SeqCst).wrapping_add(1);
        if self.next_ticket.load(SeqCst) != ticket {
            self.wake(ticket);
        }
    }

    fn wake(&self, ticket: u32) {
        self.epoch.fetch_add(1, SeqCst);
        let _ = futex::wake_bitset(
            &self.epoch,
            Flags::PRIVATE,
            i32::MAX.cast_unsigned(),
            wake_bit(ticket),
        );
    }
}

/// A thread's turn.
pub struct Held<T: 'static> {
    baton: &'static Baton<T>,
    seat: &'static Seat,
}

impl<T> Held<T> {
    /// Whether another thread waits for a turn.
    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.waiting() > 0
    }

    /// How many do.
    #[inline]
    pub fn waiting(&self) -> u32 {
        self.baton
            .next_ticket
            .load(SeqCst)
            .wrapping_sub(self.baton.serving.load(SeqCst).wrapping_add(1))
    }

    /// Does `work`, which must not allocate, while others have their turns.
    pub fn away<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.seat.set(None);
        self.baton.pass();
        let result = work();
        self.baton.queue(self.seat);
        result
    }

    /// Does `work`, which must not allocate, with the baton open. Says whether it was taken.
    #[inline(always)]
    pub fn open<R>(&mut self, work: impl FnOnce() -> R) -> (R, bool) {
        let baton = self.baton;
        let ticket = baton.serving.load(Relaxed);
        self.seat.set(None);
        let opening = baton.opening.fetch_add(1, SeqCst) + 1;
        let first = ticket.wrapping_add(1);
        if baton.next_ticket.load(SeqCst) != first && !baton.watched.load(SeqCst) {
            baton.wake(first);
        }
        let result = work();
        let taken = !baton.close(opening);
        if taken {
            baton.queue(self.seat);
        } else {
            self.seat.set(Some(ticket));
        }
        (result, taken)
    }

    /// Empties the queue, in a forked child where the others don't exist.
    pub fn forget_waiters(&mut self) {
        self.baton.next_ticket.store(self.baton.serving.load(SeqCst).wrapping_add(1), SeqCst);
        self.baton.watched.store(false, SeqCst);
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: it is our turn, as it is whenever `self` can be borrowed, so the value is set.
        unsafe { (*self.baton.value.get()).assume_init_ref() }
    }
}

impl<T> DerefMut for Held<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { (*self.baton.value.get()).assume_init_mut() }
    }
}
