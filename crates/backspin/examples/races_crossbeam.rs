//! A correct program on crossbeam's channels, queues, deques and cells, for `races` to pass.

use crossbeam::atomic::AtomicCell;
use crossbeam::channel::{bounded, select, unbounded};
use crossbeam::deque::{Injector, Worker};
use crossbeam::queue::{ArrayQueue, SegQueue};
use crossbeam::sync::{ShardedLock, WaitGroup};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{scope, yield_now};

const ITEMS: usize = 600;

fn channels() {
    let channels = [unbounded(), bounded(3), bounded(0)];
    let [first, second, third] = channels.each_ref().map(|it| &it.1);
    scope(|scope| {
        for (sender, _) in &channels {
            scope.spawn(|| (0..100).for_each(|it| sender.send(it.to_string()).unwrap()));
        }
        for _ in 0..2 {
            scope.spawn(|| {
                for _ in 0..150 {
                    let text = select! { recv(first) -> it => it, recv(second) -> it => it, recv(third) -> it => it };
                    assert!(!text.unwrap().is_empty());
                }
            });
        }
    });
}

fn queues() {
    let (array, list) = (ArrayQueue::new(4), SegQueue::new());
    scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                for item in 0..ITEMS {
                    array.force_push(vec![item]).into_iter().for_each(|it| list.push(it));
                    if item % 7 == 0 {
                        yield_now();
                        assert!(array.pop().into_iter().chain(list.pop()).all(|it| it[0] < ITEMS));
                    }
                }
            });
        }
    });
}

/// The deques grow and shrink, so their old buffers are freed by epochs.
fn stealing() {
    let (injector, done) = (&Injector::<String>::new(), &AtomicUsize::new(0));
    let workers = [Worker::new_lifo(), Worker::new_fifo(), Worker::new_lifo()];
    let stealers = &workers.each_ref().map(Worker::stealer);
    scope(|scope| {
        for worker in workers {
            scope.spawn(move || {
                for item in 0..ITEMS {
                    worker.push(item.to_string());
                    injector.push(item.to_string());
                }
                while done.load(Ordering::Relaxed) < 6 * ITEMS {
                    let steal =
                        || stealers.iter().find_map(|it| it.steal_batch_and_pop(&worker).success());
                    let inject = || injector.steal_batch_and_pop(&worker).success();
                    let text = worker.pop().or_else(steal).or_else(inject);
                    if text.is_none_or(|it| done.fetch_add(1, Ordering::Relaxed) % 40 == it.len()) {
                        yield_now();
                    }
                }
            });
        }
    });
}

/// So large a cell is kept by a sequence lock, whose readers race and then check.
fn cells() {
    let (cell, lock, group) =
        (&AtomicCell::new([0_u64; 5]), &ShardedLock::new(0), WaitGroup::new());
    scope(|scope| {
        for id in 0..3 {
            let group = group.clone();
            scope.spawn(move || {
                for _ in 0..50 {
                    cell.store([id; 5]);
                    *lock.write().unwrap() += 1;
                    yield_now();
                    let seen = cell.load();
                    assert!(seen[0] == seen[4] && *lock.read().unwrap() > 0);
                }
                drop(group);
            });
        }
        group.wait();
    });
}

fn main() {
    channels();
    queues();
    stealing();
    cells();
}
