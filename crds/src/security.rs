//! The part of a `SearchCluster` that says who may connect.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DAY: u32 = 86_400;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Security {
    /// TLS for clients, and mutual TLS between pods. The authority is in the Secret `NAME-ca`.
    pub tls: bool,
    /// Whether requests need credentials. The password of `admin` is in the Secret `NAME-admin`.
    pub authentication: bool,
    /// Secrets besides `NAME-users` in which each key is a user or an API key.
    pub user_secrets: Vec<String>,
    /// A Secret with `tls.crt` and `tls.key` to show to clients, in place of the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_secret: Option<String>,
    /// A Secret with `tls.crt`, `tls.key` and `ca.crt` to use between pods, in place of the
    /// operator's. Its certificate must be for servers and clients, and name `NAME.NAMESPACE.svc`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_tls_secret: Option<String>,
    /// More DNS names and IP addresses for the operator's certificate.
    pub extra_names: Vec<String>,
    /// How long a certificate lasts. It is renewed after two thirds of that.
    #[schemars(range(min = 10))]
    pub certificate_seconds: u32,
    /// Raising this replaces the certificate authority.
    pub ca_generation: u32,
    /// How long after that the old authority is trusted too.
    pub ca_overlap_seconds: u32,
}

impl Default for Security {
    fn default() -> Self {
        Self {
            tls: true,
            authentication: true,
            user_secrets: Vec::new(),
            tls_secret: None,
            peer_tls_secret: None,
            extra_names: Vec::new(),
            certificate_seconds: 90 * DAY,
            ca_generation: 0,
            ca_overlap_seconds: 30 * DAY,
        }
    }
}
