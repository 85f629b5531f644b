//! Decides when a cluster's CA is rotated and its certificate renewed. It does no I/O.

use std::collections::BTreeMap;

use kube::ResourceExt;
use sakuin_crds::{SearchCluster, Security};
use sakuin_pki::{Authority, Result, fingerprint};

use crate::objects::security::peer_name;

const AUTHORITY_SECONDS: i64 = 10 * 365 * 86_400;
/// A CA is rotated when it has this long left.
const AUTHORITY_MARGIN: i64 = AUTHORITY_SECONDS / 5;

const STATE: &str = "authority.json";
const GENERATION: &str = "generation";
const RENEW_AT: &str = "renew-at";
/// A digest of the certificate and of all that it was made from.
const ISSUED_FOR: &str = "issued-for";

/// The contents of a Secret.
pub type Data = BTreeMap<String, String>;

fn number<T: std::str::FromStr>(data: &Data, key: &str) -> Option<T> {
    data.get(key)?.parse().ok()
}

/// The CA as it should be now, and the contents of the Secret that stores it.
pub fn authority(stored: &Data, wanted: &Security, now: i64) -> Result<(Authority, Data)> {
    let old = stored.get(STATE).and_then(|json| serde_json::from_str::<Authority>(json).ok());
    // A manifest that goes back to a lower number rotates nothing.
    let generation = number(stored, GENERATION).unwrap_or(0);
    let mut authority = match old {
        Some(old)
            if wanted.ca_generation > generation || now >= old.expires_at - AUTHORITY_MARGIN =>
        {
            old.rotated(now, AUTHORITY_SECONDS)?
        }
        Some(old) => old,
        None => Authority::new(now, AUTHORITY_SECONDS)?,
    };
    authority.end_overlap_if_due(now, wanted.ca_overlap_seconds.into());
    let generation = generation.max(wanted.ca_generation).to_string();
    let data = [(STATE, serde_json::json!(authority).to_string()), (GENERATION, generation)];
    Ok((authority, data.map(|(key, value)| (key.into(), value)).into()))
}

/// The Secret of the pods' certificate as it should be now.
pub fn certificate(
    stored: &Data,
    cluster: &SearchCluster,
    authority: &Authority,
    now: i64,
) -> Result<Data> {
    let (names, lifetime) = (names(cluster), i64::from(cluster.spec.security.certificate_seconds));
    let digest = |data: &Data| {
        let files = ["tls.crt", "tls.key", "ca.crt"].map(|name| data.get(name));
        let sources = serde_json::json!([files, names, lifetime, authority.bundle()]);
        fingerprint(sources.to_string().as_bytes())
    };
    if now < renew_at(stored) && stored.get(ISSUED_FOR) == Some(&digest(stored)) {
        return Ok(stored.clone());
    }
    let expires_at = authority.expires_at.min(now + lifetime);
    let identity = authority.issue(&names, now, expires_at)?;
    let mut data = Data::from(identity.files().map(|(name, pem)| (name.into(), pem.into())));
    data.insert(ISSUED_FOR.into(), digest(&data));
    data.insert(RENEW_AT.into(), (now + (expires_at - now) * 2 / 3).to_string());
    Ok(data)
}

pub fn renew_at(certificate: &Data) -> i64 {
    number(certificate, RENEW_AT).unwrap_or(0)
}

fn names(cluster: &SearchCluster) -> Vec<String> {
    let (name, service) = (cluster.name_any(), peer_name(cluster));
    let in_namespace = format!("{name}.{}", cluster.namespace().unwrap_or_default());
    let mut names = vec![format!("{service}.cluster.local"), service, in_namespace, name];
    names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    names.extend_from_slice(&cluster.spec.security.extra_names);
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DAY: i64 = 86_400;
    const START: i64 = 1_800_000_000;

    /// The operator's passes over one cluster.
    struct Passes {
        cluster: SearchCluster,
        key: Data,
        certificate: Data,
    }

    impl Passes {
        fn new() -> Self {
            let cluster = json!({"metadata": {"name": "logs", "namespace": "team"}, "spec": {}});
            let cluster = serde_json::from_value(cluster).unwrap();
            let mut passes = Self { cluster, key: Data::new(), certificate: Data::new() };
            assert_eq!(passes.on_day(0), (true, 1));
            passes
        }

        /// Whether the certificate changed, and how many authorities are trusted.
        fn on_day(&mut self, day: i64) -> (bool, usize) {
            let (now, old) = (START + day * DAY, self.certificate.clone());
            let (current, key) = authority(&self.key, &self.cluster.spec.security, now).unwrap();
            self.key = key;
            self.certificate = certificate(&old, &self.cluster, &current, now).unwrap();
            (self.certificate != old, self.certificate["ca.crt"].matches("BEGIN").count())
        }
    }

    #[test]
    fn a_certificate_is_replaced_when_it_is_old_damaged_or_for_other_names() {
        let mut passes = Passes::new();
        assert_eq!([59, 60, 61, 400].map(|day| passes.on_day(day).0), [false, true, false, true]);
        passes.certificate.remove("tls.key");
        assert_eq!(passes.on_day(400), (true, 1));
        passes.cluster.spec.security.extra_names.push("search.example".into());
        assert_eq!([400, 400].map(|day| passes.on_day(day).0), [true, false]);
    }

    #[test]
    fn an_authority_is_replaced_on_request_or_by_age_and_overlaps_unless_it_has_expired() {
        let mut passes = Passes::new();
        passes.cluster.spec.security.ca_generation = 1;
        assert_eq!([1, 30, 31].map(|day| passes.on_day(day)), [(true, 2), (false, 2), (true, 1)]);
        passes.cluster.spec.security.ca_generation = 0;
        assert_eq!(passes.on_day(32), (false, 1));
        assert_eq!(passes.on_day(9 * 365), (true, 2));
        let before = passes.certificate["ca.crt"].clone();
        assert_eq!(passes.on_day(30 * 365), (true, 1));
        assert!(!before.contains(&passes.certificate["ca.crt"]));
    }
}
