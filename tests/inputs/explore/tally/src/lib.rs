//! A counter with one method that is right, and one that can lose an update.

use std::sync::Mutex;

#[derive(Default)]
pub struct Tally(Mutex<u32>);

impl Tally {
    pub fn get(&self) -> u32 {
        *self.0.lock().unwrap()
    }

    pub fn add(&self) {
        *self.0.lock().unwrap() += 1;
    }

    pub fn add_carelessly(&self) {
        let next = self.get() + 1;
        *self.0.lock().unwrap() = next;
    }

    pub fn twice(add: fn(&Self)) -> u32 {
        let tally = Self::default();
        std::thread::scope(|scope| {
            scope.spawn(|| add(&tally));
            add(&tally);
        });
        tally.get()
    }
}

#[test]
fn adds() {
    assert_eq!(Tally::twice(Tally::add), 2);
}
