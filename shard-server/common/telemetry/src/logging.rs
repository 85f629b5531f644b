//! Sets up logging to standard error, as text or JSON.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

/// A variable and not a flag, so that the nodes of `sakuin local` inherit it as they do `RUST_LOG`.
const FORMAT_VARIABLE: &str = "SAKUIN_LOG_FORMAT";

#[derive(Clone, Copy)]
pub enum LogFormat {
    Text,
    /// One object a line.
    Json,
}

#[derive(Debug, thiserror::Error)]
#[error("{FORMAT_VARIABLE} is {0:?}, and must be json or text")]
pub struct UnknownLogFormat(String);

/// The environment overrides both arguments.
pub fn start_logging(level: &str, format: LogFormat) -> Result<(), UnknownLogFormat> {
    let format = match std::env::var(FORMAT_VARIABLE).unwrap_or_default().as_str() {
        "" => format,
        "json" => LogFormat::Json,
        "text" => LogFormat::Text,
        other => return Err(UnknownLogFormat(other.into())),
    };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| level.into());
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    match format {
        LogFormat::Text => logger.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => {
            logger.json().flatten_event(true).with_span_list(false).init();
            std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        }
    }
    Ok(())
}
