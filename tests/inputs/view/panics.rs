//! Lines to step through, which end in a panic. A test names them by their comments.

fn pick(words: &[&str], index: usize) -> usize {
    words[index].len() // panics
}

fn main() {
    let words = vec!["a", "bb"]; // first
    let mut total = 0;
    for index in 0..words.len() {
        total += pick(&words, index); // adds
    }
    let sum: usize = (0..1_000_000).map(|it| it % 7).sum(); // sums
    pick(&words, total + sum); // last
}
