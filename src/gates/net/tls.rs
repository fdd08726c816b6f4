//! TLS clients that verify as much as libpq's `sslmode` says.

use std::sync::{Arc, LazyLock};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::{dial::ProbeFault, plain_certificates::PlainCertificate};
use crate::{api::gate::SslMode, model::reason::Reason};

static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

/// The certificates in `ca`, or without one the system's.
pub fn trusted(ca: Option<&str>) -> Result<Vec<CertificateDer<'static>>, ProbeFault> {
    let Some(pem) = ca else {
        return Ok(SYSTEM_ROOTS.clone());
    };
    let certificates: Vec<CertificateDer> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .flatten()
        .collect();
    if certificates.is_empty() {
        return Err(ProbeFault::new(
            Reason::SecretInvalid,
            "the CA holds no PEM certificate",
        ));
    }
    Ok(certificates)
}

/// A client's certificate and its key, in PEM. It has no `Debug`.
#[derive(Clone)]
pub struct ClientCertificate {
    pub certificate: String,
    pub key: String,
}

pub fn client_config(
    mode: SslMode,
    ca: Option<&str>,
    own: Option<&ClientCertificate>,
) -> Result<ClientConfig, ProbeFault> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    let mut named: Vec<CertificateDer> = Vec::new();
    if mode >= SslMode::VerifyCa {
        let authorities = trusted(ca)?;
        roots.add_parsable_certificates(authorities.iter().cloned());
        named.extend(authorities.into_iter().filter(|_| ca.is_some()));
    }
    let verifier = Verifier {
        mode,
        roots,
        named,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| ProbeFault::new(Reason::TlsFailed, error.to_string()))?;
    let builder = builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(own) = own else {
        return Ok(builder.with_no_client_auth());
    };
    let unusable = || {
        ProbeFault::new(
            Reason::SecretInvalid,
            "clientCert and clientKey must hold a PEM certificate of version 3 and its unencrypted key",
        )
    };
    let chain = CertificateDer::pem_slice_iter(own.certificate.as_bytes())
        .flatten()
        .collect();
    let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes()).map_err(|_| unusable())?;
    builder
        .with_client_auth_cert(chain, key)
        .map_err(|_| unusable())
}

/// An HTTP client that follows no redirect, and so talks only to the host that it is given.
pub fn http_client(
    url: &url::Url,
    mode: SslMode,
    ca: Option<&str>,
    own: Option<&ClientCertificate>,
) -> Result<reqwest::ClientBuilder, ProbeFault> {
    let mode = if url.scheme() == "https" {
        mode
    } else {
        SslMode::Disable
    };
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(client_config(mode, ca, own)?)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("revroll/", env!("CARGO_PKG_VERSION"))))
}

#[derive(Debug)]
struct Verifier {
    mode: SslMode,
    roots: RootCertStore,
    /// The authorities that the user named. Only these vouch for a plain certificate, and the system's never do.
    named: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.mode < SslMode::VerifyCa {
            return Ok(ServerCertVerified::assertion());
        }
        let plain = PlainCertificate::read(leaf).filter(|_| !self.named.is_empty());
        let chained = ParsedCertificate::try_from(leaf).and_then(|leaf| {
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        });
        if chained.is_err()
            && !plain
                .as_ref()
                .is_some_and(|plain| plain.is_vouched_for(&self.named, now))
        {
            chained?;
        }
        // Constraints are checked against alternative names only, so a common name would slip past them.
        let is_unconstrained = || {
            self.named
                .iter()
                .chain(intermediates)
                .all(|der| PlainCertificate::read(der).is_some_and(|one| !one.constrains_names()))
        };
        let is_commonly_named = plain.is_some_and(|plain| plain.is_commonly_named(&name.to_str()))
            && is_unconstrained();
        if self.mode == SslMode::VerifyFull && !is_commonly_named {
            verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(message, leaf, signed, || {
            crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(message, leaf, signed, || {
            crypto::verify_tls13_signature(message, leaf, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A signature by a certificate that nobody checked proves nothing. rustls cannot read a key of version 1.
    fn check_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        let is_by_version_1 = || {
            PlainCertificate::read(leaf).is_some_and(|leaf| {
                leaf.is_version_1() && leaf.holds_key_of(message, signed, &self.algorithms)
            })
        };
        if self.mode < SslMode::VerifyCa || is_by_version_1() {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            verify()
        }
    }
}
