//! A progress bar for work that is counted in bytes. It appears only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TEMPLATE: &str =
    "backspin: {msg} [{bar:30}] {binary_bytes} of {binary_total_bytes}, {eta} left";

/// It is cleared when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    /// `doing` is a word such as "packing".
    pub fn new(doing: &'static str) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        Self(bar.with_message(doing).with_finish(ProgressFinish::AndClear))
    }

    pub fn set(&self, done: u64, total: u64) {
        self.0.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }
}
