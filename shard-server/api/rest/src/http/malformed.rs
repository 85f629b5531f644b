//! Gives malformed HTTP requests a JSON error that says what is wrong. hyper answers them with a
//! bare status and cannot be told not to, so its response is intercepted and replaced.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::StatusCode;
use sakuin_dsl::Error;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::timeout;

use super::body::DISCARD_TIMEOUT;
use super::listener::MAX_HEAD_BYTES;

/// hyper's own answers are shorter than this.
const MAX_BARE_BYTES: usize = 128;

pub(super) struct ErrorRewriter<S> {
    stream: S,
    /// The status of hyper's intercepted response.
    intercepted: Option<StatusCode>,
}

/// The status, if `written` is one of hyper's own error responses. Unlike an endpoint's reply,
/// those have no content type.
fn bare_status(written: &[u8]) -> Option<StatusCode> {
    let rest = written.strip_prefix(b"HTTP/1.")?;
    let is_bare = written.len() < MAX_BARE_BYTES
        && written.ends_with(b"content-length: 0\r\n\r\n")
        && memchr::memmem::find(written, b"content-type").is_none();
    StatusCode::from_bytes(rest.get(2..5).filter(|_| is_bare)?)
        .ok()
        .filter(StatusCode::is_client_error)
}

impl<S: AsyncRead + AsyncWrite + Unpin> ErrorRewriter<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, intercepted: None }
    }

    /// Sends the explanation and closes the connection, after hyper has failed with `error`.
    pub async fn close(mut self, error: hyper::Error) -> io::Result<()> {
        let Some(status) = self.intercepted else { return Err(io::Error::other(error)) };
        let reason = match error.is_parse_too_large() {
            true => format!(
                "the request's line and headers are over {MAX_HEAD_BYTES} bytes, or its headers are too many"
            ),
            false => format!(
                "the request is not valid HTTP/1.1: {error}. In a URL, spaces and bytes that are \
                 not UTF-8 must be percent-encoded"
            ),
        };
        let body =
            Error::illegal_argument(reason).with_status(status.as_u16()).to_response().to_string();
        let reply = format!(
            "HTTP/1.1 {status}\r\nconnection: close\r\nx-elastic-product: Elasticsearch\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.stream.write_all(reply.as_bytes()).await?;
        self.stream.shutdown().await?;
        // Closing with the request unread would reset the connection, and lose the reply.
        let mut sink = tokio::io::sink();
        timeout(DISCARD_TIMEOUT, tokio::io::copy(&mut self.stream, &mut sink)).await?.map(drop)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ErrorRewriter<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ErrorRewriter<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if let Some(status) = bare_status(bytes) {
            self.intercepted = Some(status);
            return Poll::Ready(Ok(bytes.len()));
        }
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            [only] => self.poll_write(context, only),
            _ => Pin::new(&mut self.stream).poll_write_vectored(context, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.intercepted.is_some() {
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
