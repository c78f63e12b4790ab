//! TLS towards real servers, with the host's own trust.

use std::io;
use std::sync::{Arc, LazyLock};

use tokio::net::TcpStream;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_rustls::{TlsConnector, client};

/// `SSL_CERT_FILE` and `SSL_CERT_DIR` say what to trust, else the system does.
pub async fn connect(server: TcpStream, name: &str) -> io::Result<client::TlsStream<TcpStream>> {
    static TRUST: LazyLock<Result<TlsConnector, tokio_rustls::rustls::Error>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
    });
    TRUST
        .as_ref()
        .map_err(|error| io::Error::other(error.clone()))?
        .connect(ServerName::try_from(name.to_owned()).map_err(io::Error::other)?, server)
        .await
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, and the provider that has takes minutes to build"
)]
pub fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}
