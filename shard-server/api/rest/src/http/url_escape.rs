//! Percent-encodes the URL characters that Elasticsearch accepts unescaped but hyper rejects, such
//! as the `>` in `?q=n:>5`.
//!
//! It runs on the raw byte stream before hyper, and follows `Content-Length` and chunked framing to
//! find where each request starts. It validates nothing: hyper does, and closes the connection
//! after a malformed request.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const CONTENT_LENGTH: &[u8] = b"content-length:";
const TRANSFER_ENCODING: &[u8] = b"transfer-encoding:";

fn needs_escape(byte: u8) -> bool {
    matches!(byte, b'"' | b'<' | b'>' | b'`')
        || (byte.is_ascii_control() && !b"\t\r\n".contains(&byte))
}

/// What the next byte of a connection is part of.
#[derive(Debug, Clone, Copy, Default)]
enum Part {
    #[default]
    Method,
    Target,
    LineStart,
    /// Inside a header name that may be a framing header: the bytes still to match, and the framing
    /// that a match would select.
    Name(&'static [u8], Framing),
    ContentLength,
    /// The rest of a line of the head or the trailers.
    Line,
    /// This many remaining bytes of a body, or of a chunk and its line break.
    Data(u64),
    ChunkSize(u64),
    /// The rest of the line that gives a chunk's size.
    ChunkLine(u64),
}

#[derive(Debug, Clone, Copy, Default)]
enum Framing {
    #[default]
    Empty,
    Length(u64),
    Chunked,
    /// After the last chunk. These lines are trailers, so they do not affect framing.
    Trailers,
}

#[derive(Default)]
struct Scanner {
    part: Part,
    framing: Framing,
}

impl Scanner {
    /// Reads up to the first byte that needs escaping, and says how many bytes came before it.
    fn plain_length(&mut self, bytes: &[u8]) -> usize {
        let mut at = 0;
        while at < bytes.len() {
            if matches!(self.part, Part::Target) && needs_escape(bytes[at]) {
                break;
            }
            at += self.step(&bytes[at..]);
        }
        at
    }

    fn escape(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut escaped = Vec::with_capacity(bytes.len());
        loop {
            let (plain, rest) = bytes.split_at(self.plain_length(bytes));
            escaped.extend_from_slice(plain);
            let [byte, after @ ..] = rest else { return escaped };
            escaped.extend(percent_encoding::percent_encode_byte(*byte).bytes());
            bytes = after;
        }
    }

    /// Reads from the start of `bytes`, which is not empty, and says how many it took.
    fn step(&mut self, bytes: &[u8]) -> usize {
        let (byte, part) = (bytes[0], self.part);
        let through = |end: u8, next: Part| match memchr::memchr(end, bytes) {
            Some(at) => (at + 1, next),
            None => (bytes.len(), part),
        };
        let taken;
        (taken, self.part) = match (part, byte) {
            (Part::Method, _) => through(b' ', Part::Target),
            (Part::Target, b' ' | b'\n') => (0, Part::Line),
            (Part::Target, _) => {
                let is_plain = |byte: &&u8| **byte > b' ' && !needs_escape(**byte);
                (bytes.iter().take_while(is_plain).count().max(1), part)
            }
            (Part::Line, _) => through(b'\n', Part::LineStart),
            (Part::LineStart, b'\r') => (1, part),
            (Part::LineStart, b'\n') => (1, self.body()),
            (Part::LineStart, _) => match (self.framing, byte.to_ascii_lowercase()) {
                (Framing::Empty, b'c') => (0, Part::Name(CONTENT_LENGTH, Framing::Length(0))),
                // `Transfer-Encoding` overrides a length, and hyper accepts it only if it ends in
                // `chunked`.
                (Framing::Empty | Framing::Length(_), b't') => {
                    (0, Part::Name(TRANSFER_ENCODING, Framing::Chunked))
                }
                _ => (0, Part::Line),
            },
            (Part::Name([], framing), _) => {
                self.framing = framing;
                (0, Part::ContentLength)
            }
            (Part::Name([next, rest @ ..], framing), _) => match byte.eq_ignore_ascii_case(next) {
                true => (1, Part::Name(rest, framing)),
                false => (0, Part::Line),
            },
            (Part::ContentLength, b' ' | b'\t') => (1, part),
            (Part::ContentLength, _) => match (self.framing, with_digit(byte, 10)) {
                (Framing::Length(length), Some(longer)) => {
                    self.framing = Framing::Length(longer(length));
                    (1, part)
                }
                _ => (0, Part::Line),
            },
            (Part::Data(left), _) => match (usize::try_from(left), self.framing) {
                (Ok(left), Framing::Chunked) if left <= bytes.len() => (left, Part::ChunkSize(0)),
                (Ok(left), _) if left <= bytes.len() => (left, Part::Method),
                _ => (bytes.len(), Part::Data(left - bytes.len() as u64)),
            },
            (Part::ChunkSize(size), _) => match with_digit(byte, 16) {
                Some(longer) => (1, Part::ChunkSize(longer(size))),
                None => (0, Part::ChunkLine(size)),
            },
            (Part::ChunkLine(0), _) => {
                self.framing = Framing::Trailers;
                (0, Part::Line)
            }
            (Part::ChunkLine(size), _) => through(b'\n', Part::Data(size.saturating_add(2))),
        };
        taken
    }

    /// What follows an empty line.
    fn body(&mut self) -> Part {
        if matches!(self.framing, Framing::Chunked) {
            return Part::ChunkSize(0);
        }
        match std::mem::take(&mut self.framing) {
            Framing::Length(length @ 1..) => Part::Data(length),
            _ => Part::Method,
        }
    }
}

/// If `byte` is a digit, a function that appends it to a number.
fn with_digit(byte: u8, radix: u32) -> Option<impl Fn(u64) -> u64> {
    let digit = char::from(byte).to_digit(radix)?;
    Some(move |number: u64| number.saturating_mul(radix.into()).saturating_add(digit.into()))
}

/// A connection that escapes request URLs as it reads. Input that needs no escaping is not copied.
pub(super) struct UrlEscaper<S> {
    stream: S,
    scanner: Scanner,
    /// Escaped bytes from the last read that have not been returned yet.
    escaped: Bytes,
}

impl<S> UrlEscaper<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, scanner: Scanner::default(), escaped: Bytes::new() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for UrlEscaper<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.escaped.is_empty() {
            let start = buffer.filled().len();
            ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
            let end = start + self.scanner.plain_length(&buffer.filled()[start..]);
            if end == buffer.filled().len() {
                return Poll::Ready(Ok(()));
            }
            self.escaped = self.scanner.escape(&buffer.filled()[end..]).into();
            buffer.set_filled(end);
        }
        let length = self.escaped.len().min(buffer.remaining());
        buffer.put_slice(&self.escaped[..length]);
        self.escaped.advance(length);
        if self.escaped.is_empty() {
            // Frees the allocation.
            self.escaped = Bytes::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for UrlEscaper<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_targets_change_however_the_reads_are_cut() {
        let body = "GET /<\">` HTTP/1.1\r\n\r\n".repeat(2);
        let length = body.len();
        let requests = [
            "\r\nGET @ HTTP/1.1\r\nif-match: \"<a>\"\r\ncontent-type: 9\r\nte: chunked\r\n\r\n".to_owned(),
            format!("PUT @ HTTP/1.1\r\nContent-Length:\t 00{length} \r\ncontent-length: {length}\r\n\r\n{body}"),
            format!("PUT @ HTTP/1.0\ncontent-length:{length}\n\n{body}"),
            "PUT @ HTTP/1.1\r\ncontent-length: 0\r\n\r\n".to_owned(),
            format!(
                "PUT @ HTTP/1.1\r\ncontent-length: 1\r\nTransfer-Encoding: chunked\r\n\r\n\
                 {length:X};a=\"1\"\r\n{body}\r\n0{length:x}\r\n{body}\r\n0\r\ncontent-length: 9\r\n\r\n"
            ),
            "GET @ HTTP/1.1\r\n\r\n".to_owned(),
        ]
        .concat();
        let sent = requests.replace('@', "/`é?q=\"<{|^}>\"\x7f");
        let expected = requests.replace('@', "/%60é?q=%22%3C{|^}%3E%22%7F");
        for size in 1..=sent.len() {
            let mut scanner = Scanner::default();
            let read = sent.as_bytes().chunks(size).flat_map(|bytes| scanner.escape(bytes));
            assert_eq!(String::from_utf8(read.collect()).unwrap(), expected, "{size}");
        }
    }
}
