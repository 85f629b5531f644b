//! Client timeouts: closes a connection whose client is idle, or is too slow to send headers or to
//! read the reply. Request bodies have their own timeout, in `body`.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use sakuin_limits::CLIENT_SECONDS;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Time is counted in ticks, so that a request reads no clock and sets no timer.
const TICKS_PER_TIMEOUT: u32 = 4;
/// Idle connections get longer, since clients pool them and closing one races with its next
/// request.
const TIMEOUTS_WHILE_IDLE: u32 = 20;

/// The client has sent nothing yet, or only its handshake.
const UNUSED: u8 = 0;
/// Waiting for the rest of the handshake or of a request's headers.
const AWAITING_HEAD: u8 = 1;
const WORKING: u8 = 2;
/// A reply is on its way, or there is no request.
const IDLE: u8 = 3;

/// Tracks which phase one connection is in, and for how long.
#[derive(Default)]
pub(super) struct ClientTimeouts {
    phase: AtomicU8,
    ticks_in_phase: AtomicU32,
    /// Counts up from 1 while writes are blocked because the client is not reading. Otherwise 0.
    ticks_blocked: AtomicU32,
}

pub(super) fn client_timeout() -> Duration {
    Duration::from_secs(CLIENT_SECONDS.get() as u64)
}

impl ClientTimeouts {
    pub fn end_handshake(&self) {
        self.phase.store(UNUSED, Relaxed);
    }

    /// Whether no request is arriving or in progress.
    pub fn is_idle(&self) -> bool {
        matches!(self.phase.load(Relaxed), UNUSED | IDLE)
    }

    pub fn begin_request(&self) {
        self.enter(WORKING);
    }

    pub fn end_request(&self) {
        self.enter(IDLE);
    }

    /// Resolves when the connection has timed out.
    pub async fn expired(&self) {
        loop {
            tokio::time::sleep(client_timeout() / TICKS_PER_TIMEOUT).await;
            let allowed = match self.phase.load(Relaxed) {
                UNUSED | AWAITING_HEAD => TICKS_PER_TIMEOUT,
                IDLE => TICKS_PER_TIMEOUT * TIMEOUTS_WHILE_IDLE,
                _ => u32::MAX,
            };
            let blocked =
                self.ticks_blocked.try_update(Relaxed, Relaxed, |it| (it > 0).then(|| it + 1));
            if self.ticks_in_phase.fetch_add(1, Relaxed) >= allowed
                || blocked.is_ok_and(|ticks| ticks > TICKS_PER_TIMEOUT)
            {
                return;
            }
        }
    }

    fn enter(&self, phase: u8) {
        self.phase.store(phase, Relaxed);
        self.ticks_in_phase.store(0, Relaxed);
    }

    fn note_write<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_pending() {
            self.ticks_blocked.fetch_max(1, Relaxed);
            return poll;
        }
        self.ticks_blocked.store(0, Relaxed);
        if self.phase.load(Relaxed) == IDLE {
            self.enter(IDLE);
        }
        poll
    }
}

/// A socket that reports its reads and writes to a [`ClientTimeouts`].
pub(super) struct TimedStream<S>(pub S, pub Arc<ClientTimeouts>);

impl<S: AsyncRead + Unpin> AsyncRead for TimedStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.0).poll_read(context, buffer);
        match self.1.phase.load(Relaxed) {
            IDLE if poll.is_ready() => self.1.enter(AWAITING_HEAD),
            // The first request's time runs from the connection's start.
            UNUSED if poll.is_ready() => self.1.phase.store(AWAITING_HEAD, Relaxed),
            _ => {}
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.0).poll_write(context, bytes);
        self.1.note_write(poll)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.0).poll_write_vectored(context, slices);
        self.1.note_write(poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
