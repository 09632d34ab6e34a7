// Rust threads race to a channel, a hash map is seeded at random, and panics unwind.
// varies
// link: pie static-pie
// status: 101

use std::collections::HashSet;
use std::sync::mpsc;
use std::{panic, process, thread};

fn main() {
    let (sender, receiver) = mpsc::sync_channel(2);
    for index in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || (0..50).try_for_each(|_| sender.send(index)));
    }
    drop(sender);
    let order: Vec<u8> = receiver.iter().collect();
    println!("{order:?} {:?}", (0..10).collect::<HashSet<_>>());

    let joined = thread::spawn(|| panic!("in a thread")).join();
    let caught = panic::catch_unwind(|| order[order.len()]);
    let child = process::Command::new("echo").arg("from a child").status();
    if order.len() != 200 || joined.is_ok() || caught.is_ok() || child.is_err() {
        process::exit(99);
    }
    panic!("at the end");
}
