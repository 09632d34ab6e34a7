// The reader of a sequence lock checks that no write is under way, before and after, but not that
// the sequence is the same. A whole write between its two loads tears the value.
// finds: exit
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{hint, thread};

const LENGTH: u64 = 10;

#[derive(Default)]
struct Window {
    /// Odd during a write.
    sequence: AtomicU64,
    start: AtomicU64,
    end: AtomicU64,
}

impl Window {
    fn move_to(&self, start: u64) {
        self.sequence.fetch_add(1, SeqCst);
        self.start.store(start, SeqCst);
        self.end.store(start + LENGTH, SeqCst);
        self.sequence.fetch_add(1, SeqCst);
    }

    fn bounds(&self) -> (u64, u64) {
        loop {
            let before = self.sequence.load(SeqCst);
            let bounds = (self.start.load(SeqCst), self.end.load(SeqCst));
            let after = self.sequence.load(SeqCst);
            let settled = if cfg!(fixed) { after == before } else { after.is_multiple_of(2) };
            if before.is_multiple_of(2) && settled {
                return bounds;
            }
            hint::spin_loop();
        }
    }
}

fn main() {
    let window = Window::default();
    window.move_to(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            let (start, end) = window.bounds();
            assert_eq!(end, start + LENGTH);
        });
        window.move_to(100);
    });
}
