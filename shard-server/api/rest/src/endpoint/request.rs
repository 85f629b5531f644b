//! A request as an endpoint sees it, with typed access to its parameters and body. It tracks which
//! were read, so that unrecognized ones can be rejected.

use std::cell::{Cell, OnceCell, RefCell};
use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use hyper::Method;
use percent_encoding::percent_decode_str;
use sakuin_dsl::json::Framing;
use sakuin_dsl::{Error, Result, json};
use sakuin_limits::memory::{self, Reservation};
use sakuin_state::IndexOptions;
use serde_json::Value;

use super::unread_parameters::is_harmless;
use crate::http::Accept;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

struct Parameter {
    name: String,
    value: String,
    read: Cell<bool>,
}

pub struct Request {
    pub method: Method,
    accept: Accept,
    /// The parameters of the path, such as `index`, and of the query string.
    parameters: Vec<Parameter>,
    body: Bytes,
    /// Set once the endpoint has read the body.
    without_comments: OnceCell<Bytes>,
    /// Held until the request has been answered.
    memory: RefCell<Reservation>,
}

impl Request {
    pub(crate) fn new(
        method: Method,
        accept: Accept,
        path: &matchit::Params<'_, '_>,
        query: &str,
        body: Bytes,
        memory: Reservation,
    ) -> Result<Self> {
        let mut parameters = Vec::new();
        let mut add = |name, value, read| {
            parameters.push(Parameter { name, value, read: Cell::new(read) });
        };
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            add(name.into_owned(), value.into_owned(), false);
        }
        for (name, value) in path.iter() {
            let decoded = percent_decode_str(value).decode_utf8().map_err(|_| {
                Error::illegal_argument(format!("[{value}] in the path is not valid UTF-8"))
            })?;
            add(name.to_owned(), decoded.into_owned(), true);
        }
        Ok(Self {
            method,
            accept,
            parameters,
            body,
            without_comments: OnceCell::new(),
            memory: memory.into(),
        })
    }

    /// A parameter of the path or the query string, decoded. The path wins, then the last given.
    pub fn param(&self, name: &str) -> Option<&str> {
        let named = self.parameters.iter().filter(|parameter| parameter.name == name);
        named.inspect(|parameter| parameter.read.set(true)).last().map(|it| it.value.as_str())
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.param(name).map(str::to_owned)
    }

    /// A parameter of the route's path. Empty if the route has none of this name.
    pub fn path(&self, name: &str) -> String {
        self.string(name).unwrap_or_default()
    }

    /// A comma-separated list.
    pub fn list(&self, name: &str) -> Option<Vec<String>> {
        let items = self.param(name)?.split(',').map(str::trim).filter(|item| !item.is_empty());
        Some(items.map(str::to_owned).collect())
    }

    /// A boolean. A name with no value means true.
    pub fn boolean(&self, name: &str) -> Result<Option<bool>> {
        let parse = |text: &str| if text.is_empty() { Ok(true) } else { json::parse_boolean(text) };
        self.param(name).map(parse).transpose()
    }

    /// A boolean that is false unless given.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.boolean(name)?.unwrap_or(false))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let invalid = |text| {
            Error::illegal_argument(format!(
                "Failed to parse number parameter [{name}] with value [{text}]"
            ))
        };
        self.param(name).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>> {
        Ok(self.param(name).map(|text| sakuin_units::parse_duration(name, text)).transpose()?)
    }

    /// `defaults`, as changed by `ignore_unavailable`, `allow_no_indices` and `expand_wildcards`.
    pub fn index_options(&self, defaults: IndexOptions) -> Result<IndexOptions> {
        let mut options = IndexOptions {
            ignore_unavailable: self
                .boolean("ignore_unavailable")?
                .unwrap_or(defaults.ignore_unavailable),
            allow_no_indices: self
                .boolean("allow_no_indices")?
                .unwrap_or(defaults.allow_no_indices),
            ..defaults
        };
        if let Some(kinds) = self.list("expand_wildcards") {
            options.expand_wildcards(&kinds)?;
        }
        // No index is ever throttled, so there is none to ignore.
        self.boolean("ignore_throttled")?;
        Ok(options)
    }

    /// How long a change or a wait may take.
    pub fn timeout(&self) -> Result<Duration> {
        self.skip_master_options()?;
        Ok(self.duration("timeout")?.unwrap_or(DEFAULT_TIMEOUT))
    }

    /// Accepts and ignores the parameters about the master node. There is none: every node has the
    /// cluster state.
    pub fn skip_master_options(&self) -> Result<()> {
        for name in ["master_timeout", "cluster_manager_timeout"] {
            self.param(name)
                .map(|text| sakuin_units::parse_optional_duration(name, text))
                .transpose()?;
        }
        self.flag("local").map(drop)
    }

    /// For endpoints that answer in text unless asked for JSON.
    pub fn wants_json(&self) -> bool {
        self.param("format").map_or(self.accept.prefers_json, |it| it.eq_ignore_ascii_case("json"))
    }

    /// Fails if any of these parameters is given: Elasticsearch knows them, and sakuin does not.
    pub fn refuse(&self, names: &[&str]) -> Result<()> {
        match names.iter().find(|name| self.param(name).is_some()) {
            Some(name) => Err(Error::unsupported(format_args!("parameter [{name}]"))),
            None => Ok(()),
        }
    }

    /// The body, decompressed, or else the `source` parameter. Empty if there is neither. Its
    /// comments are blanked out.
    pub fn body(&self) -> Bytes {
        self.framed_body(Framing::OneValue)
    }

    /// Like [`Self::required_body`], for NDJSON.
    pub fn required_lines(&self) -> Result<Bytes> {
        self.framed_body(Framing::Lines);
        self.required_body()
    }

    fn framed_body(&self, framing: Framing) -> Bytes {
        let read = || {
            let sent = self.body_as_sent();
            json::without_comments(&sent, framing).map_or(sent, |copy| memory::counted(copy.into()))
        };
        self.without_comments.get_or_init(read).clone()
    }

    fn body_as_sent(&self) -> Bytes {
        if self.body.is_empty()
            && let Some(source) = self.param("source")
        {
            self.param("source_content_type");
            return Bytes::copy_from_slice(source.as_bytes());
        }
        // Editors and shells on Windows start files with a byte order mark.
        self.body.slice_ref(self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body))
    }

    pub fn required_body(&self) -> Result<Bytes> {
        Some(self.body()).filter(|body| !body.is_empty()).ok_or_else(body_is_required)
    }

    /// Reserves memory until the request has been answered.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        Ok(self.memory.borrow_mut().grow(bytes)?)
    }

    /// The memory that one parsed copy of the selected parameters takes.
    pub fn parameter_bytes(&self, is_copied: impl Fn(&str) -> bool) -> usize {
        let copied = self.parameters.iter().filter(|parameter| is_copied(&parameter.name));
        copied
            .map(|it| it.value.len() + it.value.split(',').count() * 2 * size_of::<String>())
            .sum()
    }

    /// The body, with memory reserved to parse it into a tree, which is many times its size.
    pub fn body_to_parse(&self) -> Result<Bytes> {
        let body = self.body();
        if !body.is_empty() {
            self.reserve(json::tree_bytes(&body))?;
        }
        Ok(body)
    }

    pub fn json(&self) -> Result<Option<Value>> {
        let body = self.body_to_parse()?;
        let is_blank = body.trim_ascii().is_empty();
        Ok(if is_blank { None } else { Some(json::parse(&body)?) })
    }

    pub fn required_json(&self) -> Result<Value> {
        self.json()?.ok_or_else(body_is_required)
    }

    /// Fails if the endpoint left a parameter or the body unread.
    pub fn finish(self, path: &str) -> Result<Reservation> {
        let mut unread = Vec::new();
        for Parameter { name, value, .. } in self.parameters.iter().filter(|it| !it.read.get()) {
            if !is_harmless(path, name, value)? {
                unread.push(format!("[{name}]"));
            }
        }
        if !unread.is_empty() {
            let plural = if unread.len() > 1 { "s" } else { "" };
            return Err(Error::illegal_argument(format!(
                "request [{path}] contains unrecognized parameter{plural}: {}",
                unread.join(", ")
            )));
        }
        if self.without_comments.get().is_none() && !self.body.trim_ascii().is_empty() {
            return Err(Error::illegal_argument(format!(
                "request [{} {path}] does not support having a body",
                self.method
            )));
        }
        Ok(self.memory.into_inner())
    }
}

fn body_is_required() -> Error {
    Error::parse("request body is required")
}
