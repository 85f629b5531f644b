//! The blocking REST client of `sakuin load`, `dump` and `migrate`, with TLS, credentials, and
//! retries while the server is overloaded or briefly unreachable.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sakuin_backoff::{Backoff, jitter};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

const CALL_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: u64 = 1 << 30;

/// Where the server is, and how to log in.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server.
    #[arg(long, env = "SAKUIN_URL", default_value = "http://127.0.0.1:9200")]
    pub(crate) url: String,
    /// A user and password. The variable keeps them out of the process list.
    #[arg(long, env = "SAKUIN_USER", value_name = "NAME:PASSWORD", hide_env_values = true)]
    pub(crate) user: Option<String>,
    /// An API key, as it is sent in the Authorization header.
    #[arg(long, env = "SAKUIN_API_KEY", conflicts_with = "user", hide_env_values = true)]
    pub(crate) api_key: Option<String>,
    /// The certificate authority to trust, in PEM.
    #[arg(long, env = "SAKUIN_CA", value_name = "FILE")]
    pub(crate) ca: Option<PathBuf>,
    #[arg(skip)]
    pub(crate) is_direct: bool,
}

impl Connection {
    /// Connects to a server on this machine, ignoring any proxy that the environment sets.
    pub fn direct(url: &str, user: Option<String>, ca: Option<PathBuf>) -> Self {
        Self { url: url.into(), user, api_key: None, ca, is_direct: true }
    }

    /// Sends one idempotent request.
    pub fn post(&self, path: &str, body: &[u8]) -> Result<Value> {
        Client::connect(self)?.send("POST", path, body)?.json()
    }
}

pub(crate) struct Client {
    agent: ureq::Agent,
    url: String,
    authorization: Option<String>,
    /// The cluster's UUID, or its name if it has none.
    pub cluster: String,
}

pub(crate) struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// Whether an earlier attempt may have been applied.
    pub may_be_applied: bool,
    request: String,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        self.status < 300
    }

    /// The body of a successful reply.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        ensure!(self.is_success(), "{}: {}", self.request, self.failure());
        serde_json::from_slice(&self.body).with_context(|| format!("the reply to {}", self.request))
    }

    pub fn failure(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        match self.status {
            401 => "the server wants valid credentials; give --user or --api-key".into(),
            status if body["error"].is_null() => format!("HTTP {status}"),
            _ => describe_error(&body["error"]),
        }
    }
}

/// An error's reason and those of its causes.
pub(crate) fn describe_error(error: &Value) -> String {
    let causes = std::iter::successors(Some(error), |error| error.get("caused_by"));
    let reasons = causes.filter_map(|cause| cause["reason"].as_str().or(cause.as_str()));
    reasons.collect::<Vec<_>>().join(": ")
}

/// The items of an array. Empty for any other value.
pub(crate) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The members of an object. Empty for any other value.
pub(crate) fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub(crate) fn escape(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

pub(crate) fn is_transient(status: u16) -> bool {
    matches!(status, 429 | 502 | 503 | 504)
}

impl Client {
    /// Fails at once if the server cannot be reached. Later requests are retried.
    pub fn connect(connection: &Connection) -> Result<Self> {
        #[expect(
            deprecated,
            reason = "kube uses ring, and a second provider doubles the C to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        if let Some(path) = &connection.ca {
            let roots =
                read_certificates(path).with_context(|| format!("--ca {}", path.display()))?;
            tls = tls.root_certs(roots);
        }
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(CALL_TIMEOUT))
            .tls_config(tls.build());
        let config = if connection.is_direct { config.proxy(None) } else { config };
        let basic = |user| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(user));
        let api_key = connection.api_key.as_ref().map(|key| format!("ApiKey {key}"));
        let mut client = Self {
            agent: config.build().into(),
            url: connection.url.trim_end_matches('/').into(),
            authorization: connection.user.as_ref().map(basic).or(api_key),
            cluster: String::new(),
        };
        let about: Value = client.send_once("GET", "/", &[])?.json()?;
        let uuid = about["cluster_uuid"].as_str().filter(|uuid| *uuid != "_na_");
        client.cluster = uuid.or(about["cluster_name"].as_str()).unwrap_or_default().into();
        Ok(client)
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Reply> {
        self.send(
            method,
            path,
            &if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? },
        )
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, &[])?.json()
    }

    /// Null if the server has no such API or object.
    pub fn get_optional(&self, path: &str) -> Result<Value> {
        let reply = self.send("GET", path, &[])?;
        if matches!(reply.status, 400 | 404 | 405) { Ok(Value::Null) } else { reply.json() }
    }

    /// Sends a request that must succeed, and discards the reply.
    pub fn change(&self, method: &str, path: &str, body: &Value) -> Result<()> {
        self.call(method, path, body)?.json::<Value>().map(drop)
    }

    /// The closed indices that match an index expression. Other APIs' wildcards skip them silently.
    pub fn closed_indices(&self, expression: &str, wildcards: &str) -> Result<Vec<String>> {
        let path = format!("/_resolve/index/{}?expand_wildcards={wildcards}", escape(expression));
        let found = self.get_optional(&path)?;
        let closed = items(&found["indices"])
            .filter(|index| items(&index["attributes"]).any(|it| it == "closed"));
        Ok(closed.filter_map(|index| index["name"].as_str().map(String::from)).collect())
    }

    /// Makes every acknowledged write searchable. An error status, such as 403, is ignored.
    pub fn refresh(&self, index: &str) -> Result<()> {
        self.send("POST", &format!("/{}/_refresh", escape(index)), &[]).map(drop)
    }

    /// Retries transient failures, so the request must be idempotent.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply> {
        let (mut retries, mut may_be_applied) = (Retries::new(), false);
        loop {
            let reply = self.send_once(method, path, body).map(|it| Reply { may_be_applied, ..it });
            may_be_applied |= !reply.as_ref().is_ok_and(|reply| reply.status == 429);
            if reply.as_ref().is_ok_and(|reply| !is_transient(reply.status)) || !retries.wait() {
                return reply;
            }
        }
    }

    pub fn send_once(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply> {
        let kind =
            if path.contains("/_bulk") { "application/x-ndjson" } else { "application/json" };
        let mut request =
            ureq::http::Request::builder().method(method).uri(self.url.clone() + path);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let response = match body {
            [] => self.agent.run(request.body(())?),
            _ => self.agent.run(request.header("content-type", kind).body(body)?),
        };
        let mut response = response.map_err(|error| self.unreachable(error))?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        let path = percent_encoding::percent_decode_str(path.split('?').next().unwrap_or(path));
        let request = format!("{method} {}", path.decode_utf8_lossy());
        Ok(Reply { status: response.status().as_u16(), body, may_be_applied: false, request })
    }

    fn unreachable(&self, error: ureq::Error) -> anyhow::Error {
        let cause = match &error {
            ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref()),
            ureq::Error::Rustls(error) => Some(error),
            _ => None,
        };
        let context = match cause {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                format!(
                    "cannot trust {}; give its authority with --ca, or a source's with --from-ca",
                    self.url
                )
            }
            _ => format!("cannot reach {}", self.url),
        };
        anyhow::Error::new(error).context(context)
    }
}

fn read_certificates(path: &std::path::Path) -> Result<RootCerts> {
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(&std::fs::read(path)?) {
        if let PemItem::Certificate(certificate) = item? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        bail!("the file holds no certificate");
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

/// Waits between retries, with exponential back-off and jitter, for two minutes in all.
pub(crate) struct Retries {
    backoff: Backoff,
    ends: Instant,
}

impl Retries {
    pub fn new() -> Self {
        let backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
        Self { backoff, ends: Instant::now() + Duration::from_secs(120) }
    }

    /// False once it is time to give up.
    pub fn wait(&mut self) -> bool {
        if Instant::now() >= self.ends {
            return false;
        }
        std::thread::sleep(jitter(self.backoff.next_delay(), rand::random()));
        true
    }
}
