//! HTTPS under any name: a certificate authority that lasts one run, and that only its programs trust.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

/// The variables by which OpenSSL and Go, requests and boto3, curl, Node, httplib2 and gRPC are told
/// whom to trust.
const TRUST: [&str; 6] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

/// Signs a certificate for each name that a program asks for. Its key is never written to a file.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// By the names that the certificate is for.
    servers: Mutex<HashMap<Vec<String>, Arc<ServerConfig>>>,
    bundle: PathBuf,
    java_store: PathBuf,
}

impl Authority {
    /// Writes the files that make programs trust it to `folder`. Programs that may reach real servers
    /// need the machine's own authorities in them too.
    pub(crate) fn new(folder: &Path, with_machine: bool) -> io::Result<Option<Self>> {
        let mut root = CertificateParams::default();
        root.distinguished_name.push(DnType::CommonName, "dlq-drill");
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(root, key));
        let issuer = issuer.map_err(io::Error::other)?;
        let mut trusted = vec![issuer.der().clone()];
        if with_machine {
            trusted.extend(rustls_native_certs::load_native_certs().certs);
        }
        let blocks = trusted.iter().map(|der| pem::Pem::new("CERTIFICATE", der.to_vec()));
        let (bundle, java_store) = (folder.join("trusted.pem"), folder.join("trusted.jks"));
        std::fs::write(&bundle, pem::encode_many(&blocks.collect::<Vec<_>>()))?;
        std::fs::write(&java_store, java_key_store(&trusted))?;
        Ok(Some(Self { issuer, servers: Mutex::default(), bundle, java_store }))
    }

    /// The variables that name the file of trusted certificates.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        TRUST.into_iter().map(|name| (name, &*self.bundle))
    }

    /// What Java needs in `JAVA_TOOL_OPTIONS`, since it reads none of those.
    pub fn java_options(&self) -> OsString {
        let mut options = OsString::from("-Djavax.net.ssl.trustStore=");
        options.push(&self.java_store);
        options
    }

    /// Answers a handshake with a certificate for the name that the client asks for. One that connects
    /// to a bare address asks for none, and gets a certificate for `names`.
    pub async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
        names: &[String],
    ) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + use<S>> {
        let handshake = LazyConfigAcceptor::new(Default::default(), stream).await?;
        let asked = handshake.client_hello().server_name().map(|name| vec![name.to_string()]);
        let server =
            self.server(asked.unwrap_or_else(|| names.into())).map_err(io::Error::other)?;
        handshake.into_stream(server).await
    }

    fn server(
        &self,
        names: Vec<String>,
    ) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error + Send + Sync>> {
        let mut servers = self.servers.lock();
        if let Some(server) = servers.get(&names) {
            return Ok(server.clone());
        }
        let mut leaf = CertificateParams::new(names.clone())?;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict checks ask for it.
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![leaf.signed_by(&key, &self.issuer)?.der().clone()];
        #[allow(deprecated, reason = "it only serves loopback, and the other provider needs CMake")]
        let mut server =
            ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        // A client that can speak either is given the first, in which a fault breaks a whole connection.
        server.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into(), b"h2".into()];
        Ok(servers.entry(names).or_insert(Arc::new(server)).clone())
    }
}

/// A trust store in Java's JKS format. It ends with a checksum, which Java skips when it is given no
/// password.
fn java_key_store(trusted: &[CertificateDer<'_>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, trusted.len() as u32].map(u32::to_be_bytes).concat();
    for (alias, certificate) in trusted.iter().enumerate() {
        let created = 0u64;
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias.to_string()));
        store.extend(created.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(&certificate[..]);
    }
    store.extend([0; 20]);
    store
}
