// A sum and its count have a lock each. A reader that takes them one after the other can see a
// sample in the count that was not yet in the sum.
// finds: exit
use std::sync::Mutex;
use std::thread;

const SAMPLE: u64 = 20;

#[derive(Default)]
struct Average {
    sum: Mutex<u64>,
    count: Mutex<u64>,
}

impl Average {
    fn add(&self, sample: u64) {
        let mut sum = self.sum.lock().unwrap();
        *sum += sample;
        *self.count.lock().unwrap() += 1;
    }

    fn get(&self) -> Option<u64> {
        let guard = self.sum.lock().unwrap();
        let sum = *guard;
        if !cfg!(fixed) {
            drop(guard);
        }
        sum.checked_div(*self.count.lock().unwrap())
    }
}

fn main() {
    let average = Average::default();
    thread::scope(|scope| {
        scope.spawn(|| (0..2).for_each(|_| average.add(SAMPLE)));
        scope.spawn(|| assert_eq!(average.get().unwrap_or(SAMPLE), SAMPLE));
    });
}
