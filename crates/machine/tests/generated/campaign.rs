//! Tries a property on many programs, and says which one broke it.

use crate::control::generate;
use crate::faults::Plant;
use crate::native;
use crate::program::{Place, Program};
use backspin_machine::layout::index;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{env, io, process, thread};

/// The time limit for one program.
const PATIENCE: Duration = Duration::from_secs(60);

/// Machines and programs lie at fixed addresses, and signal handlers belong to the whole process.
static TURN: Mutex<()> = Mutex::new(());

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().expect("a setting is a number"))
}

/// Calls `property` with `count` programs and their seeds, spread over `places` and `faults`.
/// Returns the mean of what it returns, so that a test can show that it wasn't vacuous.
pub fn mean_over(
    count: u64,
    places: &[Place],
    faults: &[Plant],
    mut property: impl FnMut(u64, &Program) -> usize,
) -> f64 {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let first = setting("BACKSPIN_TEST_SEED").unwrap_or(0);
    let count = count * setting("BACKSPIN_TEST_SCALE").unwrap_or(1);
    let (started, watched) = mpsc::channel();
    thread::spawn(move || watch(&watched));
    native::prepare_thread();

    let mut total = 0;
    for seed in first..first + count {
        let (round, place) = (index(seed) / places.len(), places[index(seed) % places.len()]);
        let fault = round.checked_rem(faults.len()).map(|which| faults[which]);
        let program = Arc::new(generate(seed, place, fault));
        started.send((seed, program.clone())).unwrap();
        total += catch_unwind(AssertUnwindSafe(|| property(seed, &program)))
            .unwrap_or_else(|_| panic!("{}", describe(seed, &program)));
    }
    total as f64 / count as f64
}

fn describe(seed: u64, program: &Program) -> String {
    format!("{program}failed with BACKSPIN_TEST_SEED={seed}, at {:x?}", program.place)
}

/// Ends the process if a program hangs, since nothing else can stop a thread in the cache.
fn watch(started: &Receiver<(u64, Arc<Program>)>) {
    let Ok(mut running) = started.recv() else { return };
    loop {
        match started.recv_timeout(PATIENCE) {
            Ok(next) => running = next,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                // `eprintln` would be captured by the harness, and lost.
                let _ = writeln!(io::stderr(), "{}: timed out", describe(running.0, &running.1));
                process::exit(1);
            }
        }
    }
}
