// An interner picks the next number under its lock, and adds the name under the lock again, so two
// names can get one number.
// finds: exit
use std::sync::Mutex;
use std::thread;

static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());

fn intern(name: &'static str) -> usize {
    let mut names = NAMES.lock().unwrap();
    let number = names.len();
    if !cfg!(fixed) {
        drop(names);
        names = NAMES.lock().unwrap();
    }
    names.push(name);
    number
}

fn main() {
    let threads = ["left", "right"].map(|name| (name, thread::spawn(move || intern(name))));
    for (name, thread) in threads {
        let number = thread.join().unwrap();
        assert_eq!(NAMES.lock().unwrap()[number], name);
    }
}
