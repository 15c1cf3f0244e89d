//! HTTPS for endpoints: a certificate authority that lasts one run, and that only its programs trust.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

pub(crate) struct Tls {
    acceptor: TlsAcceptor,
    authority: tempfile::NamedTempFile,
}

impl Tls {
    pub fn new() -> io::Result<Self> {
        Self::issue().map_err(io::Error::other)
    }

    fn issue() -> Result<Self, super::BoxError> {
        let mut root = CertificateParams::default();
        root.distinguished_name.push(DnType::CommonName, "dlq-drill");
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(root, KeyPair::generate()?)?;
        let mut leaf = CertificateParams::new(["localhost".into(), "127.0.0.1".into()])?;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict checks ask for it.
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![leaf.signed_by(&key, &issuer)?.der().clone()];
        #[allow(deprecated, reason = "it only serves loopback, and the other provider needs CMake")]
        let config =
            ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        let mut authority =
            tempfile::Builder::new().prefix("dlq-drill-ca-").suffix(".pem").tempfile()?;
        authority.write_all(issuer.pem().as_bytes())?;
        Ok(Self { acceptor: Arc::new(config).into(), authority })
    }

    /// The file with the authority's certificate.
    pub fn authority(&self) -> &Path {
        self.authority.path()
    }

    pub async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> io::Result<TlsStream<S>> {
        self.acceptor.accept(stream).await
    }
}
