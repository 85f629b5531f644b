//! The errors of repository operations. No message has credentials in it.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The settings are wrong, or ask for what the cluster does not allow.
    #[error("{0}")]
    Settings(String),
    #[error("the repository is read-only")]
    ReadOnly,
    #[error("the storage refused: {0}")]
    Refused(String),
    /// Another attempt may succeed.
    #[error("the storage failed: {0}")]
    Unavailable(String),
    #[error("[{0}] is missing from the repository")]
    Missing(String),
    #[error("[{file}] in the repository is damaged: {reason}")]
    Damaged { file: String, reason: String },
    #[error("[{file}] has format version {found}, and this release reads version {supported}")]
    Newer { file: String, found: u32, supported: u32 },
    #[error("the repository already has a snapshot named [{0}]")]
    NameTaken(String),
    #[error("the snapshot was cancelled while it was being written")]
    Cancelled,
    #[error("the shard's file [{0}] could not be read whole")]
    Unreadable(String),
}

impl Error {
    pub(crate) fn damaged(file: impl ToString, reason: impl ToString) -> Self {
        Self::Damaged { file: file.to_string(), reason: reason.to_string() }
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let text = describe(&error);
        match error {
            NotFound { .. } if text.contains("NoSuchBucket") => Self::Refused(text),
            NotFound { path, .. } => Self::Missing(path),
            PermissionDenied { .. } | Unauthenticated { .. } => Self::Refused(text),
            _ if text.contains("status code: 40") && !text.contains("RequestTimeout") => {
                Self::Refused(text)
            }
            _ => Self::Unavailable(text),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

fn describe(error: &object_store::Error) -> String {
    let first: &dyn std::error::Error = error;
    let last = std::iter::successors(Some(first), |error| error.source()).last();
    let (text, cause) = (error.to_string(), last.map(ToString::to_string).unwrap_or_default());
    without_body(&if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

/// S3 echoes the key's id and the session token in the bodies of its errors, so only the status
/// and the error's code are kept.
fn without_body(text: &str) -> String {
    const STATUS: &str = "Server returned non-2xx status code: ";
    let Some(at) = text.find("Server returned") else { return text.into() };
    let (request, answer) = text.split_at(at);
    let status = answer.strip_prefix(STATUS).and_then(|rest| rest.get(..3)).unwrap_or("200");
    let code = answer.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    let is_word = |code: &&str| code.len() < 64 && code.bytes().all(|it| it.is_ascii_alphabetic());
    let code = code.map(|(code, _)| code).filter(is_word).unwrap_or_default();
    format!("{request}status code: {status} {code}").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_server_echoes_is_left_out() {
        let head = "Error performing GET /b in 1ms - ";
        for (answer, kept) in [
            (
                "Server returned non-2xx status code: 403 Forbidden: <Error><Code>SignatureDoesNotMatch\
                 </Code><AWSAccessKeyId>AKIA1</AWSAccessKeyId>x-amz-security-token:abc</Error>",
                "status code: 403 SignatureDoesNotMatch",
            ),
            ("Server returned non-2xx status code: 502 Bad Gateway: AKIA1", "status code: 502"),
            ("Server returned error response: <Code>AKIA1</Code>", "status code: 200"),
            ("connection refused", "connection refused"),
        ] {
            assert_eq!(without_body(&format!("{head}{answer}")), format!("{head}{kept}"));
        }
    }
}
