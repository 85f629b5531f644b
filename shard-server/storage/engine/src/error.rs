//! Storage errors, and how callers classify them: corruption, a full disk, or a newer format.

use std::io;

/// The result of an engine operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the engine.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused an operation on a file.
    #[error("cannot {action} [{file}]: {source}")]
    Disk { action: &'static str, file: String, source: io::Error },
    /// A read or write of a stream failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A file does not hold what was written to it.
    #[error("[{file}] is corrupt: {reason}")]
    Corrupt { file: String, reason: String },
    /// A file was written by a newer release.
    #[error("[{file}] has format version {found}, and this release reads version {supported}")]
    Format { file: String, found: u32, supported: u32 },
    /// An earlier failure left the state unknown, so nothing more is accepted.
    #[error("the {0} failed earlier and must be reopened")]
    Failed(&'static str),
    /// An entry does not follow the one before it.
    #[error("expected log entry {expected}, not {found}")]
    OutOfOrder { expected: u64, found: u64 },
    /// The entry is covered by segments and no longer in the log.
    #[error("log entry {0} has been trimmed")]
    Trimmed(u64),
    /// A file was asked for that no open segment list holds.
    #[error("[{0}] is not held by this copy")]
    NotHeld(String),
    /// A file received from a peer is not the one that was asked for.
    #[error("[{0}] arrived damaged")]
    DamagedInTransit(String),
    /// The caller asked for the work to stop.
    #[error("cancelled")]
    Cancelled,
    /// A value could not be encoded.
    #[error("cannot encode: {0}")]
    Encode(#[from] postcard::Error),
}

impl Error {
    /// Reports that `file` is damaged.
    pub fn corrupt(file: impl ToString, reason: impl ToString) -> Self {
        Self::Corrupt { file: file.to_string(), reason: reason.to_string() }
    }

    /// Whether this copy's data is damaged, so that only another copy can repair it.
    pub fn is_corruption(&self) -> bool {
        matches!(self, Self::Corrupt { .. })
    }

    /// Whether a newer release wrote the file, which is then no damage to repair.
    pub fn is_newer_format(&self) -> bool {
        match self {
            Self::Io(source) => source.kind() == io::ErrorKind::Unsupported,
            other => matches!(other, Self::Format { .. }),
        }
    }

    /// Whether the operation may succeed once there is room on the disk.
    pub fn is_disk_full(&self) -> bool {
        matches!(self.io_kind(), Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    /// For removals: a file that is already gone is no failure.
    pub(crate) fn unless_not_found(self) -> Result<()> {
        if self.is_not_found() { Ok(()) } else { Err(self) }
    }

    fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::Disk { source, .. } | Self::Io(source) => Some(source.kind()),
            _ => None,
        }
    }
}

/// Names the step and the file in an I/O error.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, file: &str) -> Result<T>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: &'static str, file: &str) -> Result<T> {
        self.map_err(|source| Error::Disk { action, file: file.to_owned(), source })
    }
}
