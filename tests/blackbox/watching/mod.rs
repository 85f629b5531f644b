//! Metrics, logs, and what the console is served.

mod console;
mod logs;
mod metrics;
