//! Progress bars for `sakuin load`, `dump` and `migrate`. They go to standard error, and only if it
//! is a terminal.

use indicatif::{ProgressBar, ProgressStyle};

pub(crate) fn of_bytes(total: Option<u64>) -> ProgressBar {
    match total {
        Some(total) => styled(ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes} {eta}"),
        None => styled(ProgressBar::new_spinner(), "{spinner} {bytes}"),
    }
}

pub(crate) fn of_documents(total: u64) -> ProgressBar {
    styled(ProgressBar::new(total), "{wide_bar} {human_pos}/{human_len} documents {eta}")
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}
