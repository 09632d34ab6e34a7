//! Rust's own kinds of values, and the ways in which it returns them.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug)]
#[allow(dead_code)]
enum Shape {
    Dot,
    Circle(f64),
    Box { width: u32, height: u32 },
}

#[derive(Debug)]
#[allow(dead_code)]
struct Drawing {
    title: String,
    shapes: Vec<Shape>,
    origin: (i32, i32),
    parent: Option<u32>,
}

static DRAWN: AtomicU64 = AtomicU64::new(0);

impl Drawing {
    #[inline(never)]
    fn draw(&self, label: &str, sizes: &[u16]) -> Option<u32> {
        DRAWN.fetch_add(sizes.len() as u64, Ordering::Relaxed);
        println!("{label} {sizes:?} {self:?}"); // draws
        black_box(self.parent)
    }
}

#[inline(never)]
fn split(number: i64) -> (i32, f64) {
    black_box(((number / 10) as i32, number as f64 / 4.0))
}

#[inline(never)]
fn name(number: i64) -> String {
    format!("number {number}")
}

fn main() {
    let shapes = vec![Shape::Dot, Shape::Circle(1.5), Shape::Box { width: 2, height: 3 }];
    let drawing = Drawing { title: name(black_box(7)), shapes, origin: (-1, 2), parent: Some(9) };
    let mut total = 0;
    for round in 1..=3 {
        total += black_box(&drawing).draw(black_box("é"), &black_box([5, 6, 7])[..round]).unwrap();
    }
    println!("{total} {:?} {}", split(black_box(42)), DRAWN.load(Ordering::Relaxed));
}
