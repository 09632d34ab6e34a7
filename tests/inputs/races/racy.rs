//! Two threads write one static with no lock.

use std::{thread, time::Duration};

struct Totals {
    sent: u64,
    lost: u64,
}

static mut TOTALS: Totals = Totals { sent: 0, lost: 0 };

fn main() {
    unsafe { TOTALS.sent += 1 };
    let worker = thread::spawn(|| unsafe {
        TOTALS.lost += 1; // static
    });
    thread::sleep(Duration::from_millis(50));
    unsafe {
        TOTALS.lost += 2; // static
    }
    worker.join().unwrap();
    std::hint::black_box(&raw const TOTALS);
}
