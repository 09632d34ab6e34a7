//! Uses the standard library's ways of sharing between threads. None of it races.

use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Condvar, LazyLock, Mutex, RwLock, mpsc};
use std::thread;

static TABLE: LazyLock<HashMap<u32, String>> = LazyLock::new(|| [(1, "one".into())].into());

/// No locked instruction ever touches its flag.
struct Letter(UnsafeCell<String>, AtomicBool);

unsafe impl Sync for Letter {}

fn letter() {
    let letter = &Letter(String::new().into(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(move || {
            unsafe { *letter.0.get() = "hello".into() };
            letter.1.store(true, Ordering::Release);
        });
        while !letter.1.load(Ordering::Acquire) {
            thread::yield_now();
        }
        assert_eq!(unsafe { &*letter.0.get() }, "hello");
    });
}

fn channels() {
    let (unbounded, first) = mpsc::channel();
    let (bounded, second) = mpsc::sync_channel(2);
    let (meeting, third) = mpsc::sync_channel(0);
    for id in 0..3 {
        let unbounded = unbounded.clone();
        thread::spawn(move || (0..70).for_each(|it| unbounded.send(vec![id, it]).unwrap()));
    }
    drop(unbounded);
    thread::spawn(move || first.iter().for_each(|it| bounded.send(format!("{it:?}")).unwrap()));
    thread::spawn(move || second.iter().for_each(|it| meeting.send(it + "!").unwrap()));
    assert_eq!(third.iter().filter(|it| it.ends_with('!')).count(), 210);
}

fn locks() {
    let shared =
        Arc::new((Mutex::new(Vec::new()), Condvar::new(), RwLock::new(0), Barrier::new(4)));
    let spawn = |id: u32| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || {
            for _ in 0..50 {
                *shared.2.write().unwrap() += TABLE[&1].len();
                let seen = shared.2.read().unwrap();
                thread::yield_now();
                assert!(*seen > 0);
            }
            shared.3.wait();
            println!("{id}");
            shared.0.lock().unwrap().push(id);
            shared.1.notify_all();
            id.to_string()
        })
    };
    let threads: Vec<_> = (0..4).map(spawn).collect();
    drop(shared.1.wait_while(shared.0.lock().unwrap(), |done| done.len() < 4));
    drop(shared);
    assert_eq!(threads.into_iter().map(|it| it.join().unwrap()).collect::<String>(), "0123");
}

fn main() {
    letter();
    channels();
    locks();
}
