//! A progress bar. It appears only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TEMPLATE: &str =
    "backspin: {msg} [{bar:30}] {binary_bytes} of {binary_total_bytes}, {eta} left";
const COUNTING: &str = "backspin: {msg} [{bar:30}] {pos} of {len}, {elapsed}";

/// It is cleared when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    /// For work that is counted in bytes. `doing` is a word such as "packing".
    pub fn new(doing: &'static str) -> Self {
        Self::styled(doing, TEMPLATE)
    }

    /// For work that is counted in steps of unknown length.
    pub fn counting(doing: &'static str) -> Self {
        Self::styled(doing, COUNTING)
    }

    fn styled(doing: &'static str, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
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
