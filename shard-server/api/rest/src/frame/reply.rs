//! An endpoint's answer, and the parameters that shape any answer.

use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use hyper::header::{HeaderName, HeaderValue};
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::Reservation;
use serde::Serialize;

use super::filter_path::Filter;
use super::{JsonWriter, Request, pretty};

pub(crate) struct Reply {
    pub(super) status: u16,
    pub(super) is_json: bool,
    pub(super) body: Bytes,
    /// In place of `body`, for a reply that is sent while it is being made.
    pub(super) stream: Option<BoxStream<'static, Result<Bytes>>>,
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
}

impl Reply {
    pub(crate) fn json<T: Serialize + ?Sized>(value: &T) -> Self {
        let mut out = JsonWriter::with_capacity(256);
        out.value(value);
        out.into()
    }

    /// A body that is JSON already.
    pub(crate) fn raw_json(body: impl Into<Bytes>) -> Self {
        Self { status: 200, is_json: true, body: body.into(), stream: None, headers: Vec::new() }
    }

    /// JSON in pieces. A failure after the first piece can only break the connection.
    pub(crate) fn stream(pieces: BoxStream<'static, Result<Bytes>>) -> Self {
        Self { stream: Some(pieces), ..Self::raw_json(Bytes::new()) }
    }

    /// The same reply with its whole body in memory.
    pub(super) async fn gathered(mut self) -> Result<Self> {
        let Some(mut stream) = self.stream.take() else { return Ok(self) };
        let (mut pieces, mut memory) = (Vec::new(), Reservation::default());
        while let Some(piece) = stream.try_next().await? {
            memory.grow(2 * piece.len())?;
            pieces.push(piece);
        }
        self.body = pieces.concat().into();
        Ok(self)
    }

    pub(crate) fn text(body: impl Into<Bytes>) -> Self {
        Self { is_json: false, ..Self::raw_json(body) }
    }

    pub(crate) fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Sets a header, unless `value` cannot be one.
    pub(crate) fn with_header(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
        self
    }
}

impl From<JsonWriter> for Reply {
    fn from(out: JsonWriter) -> Self {
        Self::raw_json(out.into_bytes())
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::json(&error.to_response()).with_status(error.status())
    }
}

/// What `pretty` and `filter_path` ask of a reply.
#[derive(Default)]
pub(super) struct Style {
    pretty: bool,
    filter: Option<Filter>,
}

impl Style {
    /// Reads the parameters that every endpoint takes.
    pub(super) fn read(request: &Request) -> Result<Self> {
        // Endpoints with sizes or times read `human` again. Errors here carry their whole chain of
        // causes already, and have no stack to add.
        request.flag("human")?;
        request.flag("error_trace")?;
        if let Some(format) =
            request.param("format").filter(|it| !matches!(*it, "json" | "txt" | "text"))
        {
            return Err(Error::unsupported(format_args!("format [{format}]")));
        }
        let paths = request.list("filter_path").filter(|paths| !paths.is_empty());
        let filter = paths.map(|paths| Filter::parse(&paths)).transpose()?;
        Ok(Self { pretty: request.flag("pretty")?, filter })
    }

    pub(super) fn is_plain(&self) -> bool {
        !self.pretty && self.filter.is_none()
    }

    /// Errors are never filtered, or the client could not tell what went wrong.
    pub(super) fn apply(&self, outcome: Result<Reply>) -> Reply {
        let mut reply = outcome.and_then(|reply| self.filtered(reply)).unwrap_or_else(Reply::from);
        if self.pretty && reply.is_json {
            reply.body = pretty::indent(&reply.body).into();
        }
        reply
    }

    fn filtered(&self, mut reply: Reply) -> Result<Reply> {
        if let Some(filter) = self.filter.as_ref().filter(|_| reply.is_json) {
            // Never a 4xx, which would deny what the request has done.
            reply.body = filter.apply(&reply.body).map_err(|error| error.with_status(500))?.into();
        }
        Ok(reply)
    }
}
