//! An endpoint's reply, and the `pretty` and `filter_path` parameters that apply to every reply.

use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use hyper::header::{HeaderName, HeaderValue};
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::Reservation;
use serde::Serialize;

use super::filter_path::Filter;
use super::{JsonWriter, Request, pretty};

pub struct Reply {
    pub status: u16,
    pub is_json: bool,
    pub body: Bytes,
    /// In place of `body`, for a reply that is sent while it is being made.
    pub stream: Option<BoxStream<'static, Result<Bytes>>>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
}

impl Reply {
    pub fn json<T: Serialize + ?Sized>(value: &T) -> Self {
        let mut out = JsonWriter::with_capacity(256);
        out.value(value);
        out.into()
    }

    /// A body that is JSON already.
    pub fn raw_json(body: impl Into<Bytes>) -> Self {
        Self { status: 200, is_json: true, body: body.into(), stream: None, headers: Vec::new() }
    }

    /// A streamed JSON body. An error after the first chunk can only be reported by closing the
    /// connection.
    pub fn stream(chunks: BoxStream<'static, Result<Bytes>>) -> Self {
        Self { stream: Some(chunks), ..Self::raw_json(Bytes::new()) }
    }

    /// The same reply with its whole body in memory.
    pub async fn buffered(mut self) -> Result<Self> {
        let Some(mut stream) = self.stream.take() else { return Ok(self) };
        let (mut chunks, mut memory) = (Vec::new(), Reservation::default());
        while let Some(chunk) = stream.try_next().await? {
            memory.grow(2 * chunk.len())?;
            chunks.push(chunk);
        }
        self.body = chunks.concat().into();
        Ok(self)
    }

    pub fn text(body: impl Into<Bytes>) -> Self {
        Self { is_json: false, ..Self::raw_json(body) }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Sets a header, unless `value` cannot be one.
    pub fn with_header(mut self, name: HeaderName, value: &str) -> Self {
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
pub struct ReplyFormat {
    pretty: bool,
    filter: Option<Filter>,
}

impl ReplyFormat {
    /// Reads the parameters that every endpoint takes.
    pub fn read(request: &Request) -> Result<Self> {
        // Endpoints with sizes or times read `human` again. Errors here carry their whole chain of
        // causes already, and have no stack to add.
        request.flag("human")?;
        request.flag("error_trace")?;
        let is_known =
            |format: &str| ["json", "txt", "text"].iter().any(|it| it.eq_ignore_ascii_case(format));
        if let Some(format) = request.param("format").filter(|it| !is_known(it)) {
            return Err(Error::unsupported(format_args!("format [{format}]")));
        }
        let paths = request.list("filter_path").filter(|paths| !paths.is_empty());
        let filter = paths.map(|paths| Filter::parse(&paths)).transpose()?;
        Ok(Self { pretty: request.flag("pretty")?, filter })
    }

    pub fn is_plain(&self) -> bool {
        !self.pretty && self.filter.is_none()
    }

    /// Errors are never filtered, or the client could not tell what went wrong.
    pub fn apply(&self, outcome: Result<Reply>) -> Reply {
        let mut reply = outcome.and_then(|reply| self.filtered(reply)).unwrap_or_else(Reply::from);
        if self.pretty && reply.is_json {
            reply.body = pretty::indent(&reply.body).into();
        }
        reply
    }

    fn filtered(&self, mut reply: Reply) -> Result<Reply> {
        if let Some(filter) = self.filter.as_ref().filter(|_| reply.is_json) {
            // Never a 4xx, which would tell the client that the request had no effect.
            reply.body = filter.apply(&reply.body).map_err(|error| error.with_status(500))?.into();
        }
        Ok(reply)
    }
}
