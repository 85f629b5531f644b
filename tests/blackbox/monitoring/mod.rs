//! Tests of metrics, logs, and the console's endpoints.

mod console;
mod logs;
mod metrics;
