//! A correct program on parking_lot's locks, for `races` to pass.

use parking_lot::RwLockUpgradableReadGuard as Upgradable;
use parking_lot::{Condvar, Mutex, MutexGuard, Once, ReentrantMutex, RwLock};
use std::cell::Cell;
use std::thread::{scope, yield_now};
use std::time::Duration;

const THREADS: usize = 6;

fn main() {
    let (items, total, nested) =
        (Mutex::new(Vec::new()), RwLock::new(0), ReentrantMutex::new(Cell::new(0)));
    let (finished, changed, once) = (Mutex::new(0), Condvar::new(), Once::new());
    let work = || {
        once.call_once(yield_now);
        for round in 0..40 {
            let mut held = items.lock();
            held.push(round.to_string());
            // Sleeping with the lock makes the others park, and a fair unlock hands it straight
            // over.
            std::thread::sleep(Duration::from_micros(100));
            if round % 2 == 0 {
                MutexGuard::unlock_fair(held);
            } else {
                drop(held);
            }
            let seen = total.upgradable_read();
            yield_now();
            *Upgradable::upgrade(seen) += 1;
            assert!(*total.read() > 0);
            items.try_lock_for(Duration::from_micros(50)).inspect(|it| assert!(!it.is_empty()));
            let outer = nested.lock();
            outer.set(nested.lock().get() + 1);
        }
        let mut count = finished.lock();
        *count += 1;
        changed.notify_all();
        changed.wait_while(&mut count, |count| *count < THREADS);
    };
    scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(items.lock().len(), 40 * THREADS);
}
