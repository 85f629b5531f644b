//! TLS for clients and mutual TLS between pods, with certificates that can be reloaded while in
//! use.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rustls::client::verify_server_name;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::version::TLS13;
use rustls::{ClientConfig, NamedGroup, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

const PEER_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// A value that is replaced while it is in use. Clones share it.
pub struct Reloadable<T>(Arc<RwLock<Arc<T>>>);

impl<T> Reloadable<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(value))))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }

    pub fn set(&self, value: T) {
        *self.0.write() = Arc::new(value);
    }
}

impl<T> Clone for Reloadable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// No variant quotes a file, which may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("the {0} is missing, or is not PEM")]
    Pem(&'static str),
    #[error("the certificate does not name [{0}], which peers know each other by")]
    Name(String),
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
    #[error(transparent)]
    Verifier(#[from] rustls::server::VerifierBuilderError),
}

/// The TLS configuration for clients, who need no certificate.
pub struct ServerTls(TlsAcceptor);

impl ServerTls {
    pub fn new(chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(certificates(chain, "certificate")?, private_key(key)?)?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(Arc::new(config).into()))
    }

    pub async fn accept(&self, stream: impl Stream + 'static) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(self.0.accept(stream).await?))
    }
}

/// Mutual TLS. Each side must have a certificate from a trusted authority *for the cluster's
/// name*, since an authority may serve others too.
pub struct PeerTls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl PeerTls {
    pub fn new(name: &str, chain: &[u8], key: &[u8], authorities: &[u8]) -> Result<Self, TlsError> {
        let (chain, key) = (certificates(chain, "certificate")?, private_key(key)?);
        let own = ServerName::try_from(name.to_owned()).ok();
        let own = own.filter(|name| check_name(&chain[0], name).is_ok());
        let name = own.ok_or_else(|| TlsError::Name(name.into()))?;
        let mut roots = RootCertStore::empty();
        certificates(authorities, "authority")?.into_iter().try_for_each(|it| roots.add(it))?;
        let roots = Arc::new(roots);
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider());
        let mut server = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(verifier.build()?)
            .with_single_cert(chain.clone(), key.clone_key())?;
        // A resumed session would skip the check of expiry.
        server.send_tls13_tickets = 0;
        // A peer would choose P-384 if it were offered at all.
        let mut cheapest = Arc::unwrap_or_clone(provider());
        cheapest.kx_groups.truncate(1);
        let client = ClientConfig::builder_with_provider(cheapest.into())
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into(), name })
    }

    #[cfg(test)]
    pub(crate) fn expecting(self, name: &'static str) -> Self {
        Self { name: name.try_into().unwrap(), ..self }
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> io::Result<Box<dyn Stream>> {
        let handshake = tokio::time::timeout(PEER_HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
        let stream = handshake.await??;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let shown = shown.ok_or(rustls::Error::NoCertificatesPresented);
        shown.and_then(|it| check_name(it, &self.name)).map_err(io::Error::other)?;
        Ok(Box::new(stream))
    }

    pub(crate) async fn connect(&self, stream: TcpStream) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(self.connector.connect(self.name.clone(), stream).await?))
    }
}

fn check_name(certificate: &CertificateDer, name: &ServerName) -> Result<(), rustls::Error> {
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}

#[expect(deprecated, reason = "kube uses ring, and a second provider doubles the C to build")]
fn provider() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::ring::default_provider();
    // It would offer P-384 first, at many times the CPU, and a failover opens many connections.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    Arc::new(provider)
}

/// Installs the process's default crypto provider, so that libraries which open their own
/// connections, such as kube, prefer X25519 too.
pub fn install_default_tls_provider() {
    // It fails only if there is one already.
    let _ = Arc::unwrap_or_clone(provider()).install_default();
}

/// Fails unless there is at least one certificate.
fn certificates(pem: &[u8], what: &'static str) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or(TlsError::Pem(what))
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, TlsError> {
    PrivateKeyDer::from_pem_slice(pem).map_err(|_| TlsError::Pem("private key"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{DAY, now, peer};

    #[tokio::test]
    async fn peers_agree_on_the_cheapest_key_exchange() {
        let tls = peer(&sakuin_pki::Authority::new(now(), DAY).unwrap(), "ours", now() + DAY);
        let (near, far) = tokio::io::duplex(1 << 16);
        let (client, server) =
            tokio::join!(tls.connector.connect(tls.name.clone(), near), tls.acceptor.accept(far));
        assert!(server.is_ok());
        let agreed = client.unwrap().get_ref().1.negotiated_key_exchange_group();
        assert_eq!(agreed.map(|group| group.name()), Some(NamedGroup::X25519));
    }
}
