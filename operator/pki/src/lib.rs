//! Generates certificate authorities (CAs), TLS certificates and passwords. It reads no clock:
//! times are given in seconds since the Unix epoch.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

/// Certificates are backdated by this long, for machines whose clocks are behind.
const CLOCK_SKEW: i64 = 3600;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("a certificate cannot be valid at that time: {0}")]
    Time(#[from] time::error::ComponentRange),
    #[error("the system gave no random bytes")]
    Random,
}

pub type Result<T> = std::result::Result<T, Error>;

/// A certificate authority, with its key. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    subject: String,
    certificate: String,
    key: String,
    pub made_at: i64,
    pub expires_at: i64,
    predecessor: Option<PreviousAuthority>,
}

/// The CA that a rotation replaced, while it is still trusted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PreviousAuthority {
    certificate: String,
    /// The new CA's certificate, cross-signed by the old CA. It is sent in every new chain, so
    /// peers that trust only the old CA accept those, and pods can be updated in any order.
    #[serde(rename = "endorsement")]
    cross_signed: String,
    expires_at: i64,
}

/// The three files of a TLS Secret, in PEM.
pub struct Identity {
    pub chain: String,
    pub key: String,
    pub authorities: String,
}

impl Identity {
    pub fn files(&self) -> [(&'static str, &str); 3] {
        [("ca.crt", &self.authorities), ("tls.key", &self.key), ("tls.crt", &self.chain)]
    }
}

impl Authority {
    pub fn new(now: i64, lifetime: i64) -> Result<Self> {
        let key = new_key()?;
        let subject = format!("sakuin CA {}", &fingerprint(key.public_key_raw())[..12]);
        let expires_at = now + lifetime;
        let certificate = authority_params(&subject, now, expires_at)?.self_signed(&key)?.pem();
        let key = key.serialize_pem();
        Ok(Self { subject, certificate, key, made_at: now, expires_at, predecessor: None })
    }

    /// A new CA to replace this one, which stays trusted until [`Self::end_overlap_if_due`].
    pub fn rotated(&self, now: i64, lifetime: i64) -> Result<Self> {
        let mut next = Self::new(now, lifetime)?;
        let mut params = authority_params(&next.subject, now, self.expires_at.max(now))?;
        params.use_authority_key_identifier_extension = true;
        let cross_signed = params.signed_by(&KeyPair::from_pem(&next.key)?, &self.issuer()?)?.pem();
        next.predecessor = Some(PreviousAuthority {
            certificate: self.certificate.clone(),
            cross_signed,
            expires_at: self.expires_at,
        });
        Ok(next)
    }

    pub fn end_overlap_if_due(&mut self, now: i64, overlap: i64) {
        self.predecessor.take_if(|old| old.expires_at.min(self.made_at + overlap) <= now);
    }

    /// The certificates to trust, the current one first.
    pub fn bundle(&self) -> String {
        let old = self.predecessor.as_ref().map_or("", |old| &old.certificate);
        format!("{}{old}", self.certificate)
    }

    /// A certificate for servers and clients with these DNS names and IP addresses.
    pub fn issue(&self, names: &[String], now: i64, expires_at: i64) -> Result<Identity> {
        let mut params = params("sakuin", names, now, expires_at)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let cross_signed = self.predecessor.as_ref().map_or("", |old| &old.cross_signed);
        let chain = params.signed_by(&key, &self.issuer()?)?.pem() + cross_signed;
        Ok(Identity { chain, key: key.serialize_pem(), authorities: self.bundle() })
    }

    fn issuer(&self) -> Result<Issuer<'static, KeyPair>> {
        let params = authority_params(&self.subject, self.made_at, self.expires_at)?;
        Ok(Issuer::new(params, KeyPair::from_pem(&self.key)?))
    }
}

/// On P-256, since a handshake on P-384, the library's default, takes many times the CPU.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn params(subject: &str, names: &[String], now: i64, until: i64) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = OffsetDateTime::from_unix_timestamp(now - CLOCK_SKEW)?;
    params.not_after = OffsetDateTime::from_unix_timestamp(until)?;
    Ok(params)
}

fn authority_params(subject: &str, now: i64, until: i64) -> Result<CertificateParams> {
    let mut params = params(subject, &[], now, until)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

/// 192 random bits in hexadecimal, which needs no escaping in a shell or a URL.
pub fn password() -> Result<String> {
    let bytes: [u8; 24] = generate(&SystemRandom::new()).map_err(|_| Error::Random)?.expose();
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A SHA-256 digest as text.
pub fn fingerprint(bytes: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, bytes))
}
