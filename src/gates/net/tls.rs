//! TLS clients that verify as much as libpq's `sslmode` says.

use std::sync::{Arc, LazyLock};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::dial::ProbeFault;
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

pub fn client_config(mode: SslMode, ca: Option<&str>) -> Result<ClientConfig, ProbeFault> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    if mode >= SslMode::VerifyCa {
        roots.add_parsable_certificates(trusted(ca)?);
    }
    let verifier = Verifier {
        mode,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| ProbeFault::new(Reason::TlsFailed, error.to_string()))?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// An HTTP client that follows no redirect, and so talks only to the host that it is given.
pub fn http_client(
    url: &url::Url,
    mode: SslMode,
    ca: Option<&str>,
) -> Result<reqwest::ClientBuilder, ProbeFault> {
    let mode = if url.scheme() == "https" {
        mode
    } else {
        SslMode::Disable
    };
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(client_config(mode, ca)?)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("revroll/", env!("CARGO_PKG_VERSION"))))
}

#[derive(Debug)]
struct Verifier {
    mode: SslMode,
    roots: RootCertStore,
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
        if self.mode >= SslMode::VerifyCa {
            let leaf = ParsedCertificate::try_from(leaf)?;
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.mode == SslMode::VerifyFull {
                verify_server_name(&leaf, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(|| {
            crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_signature(|| {
            crypto::verify_tls13_signature(message, leaf, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A signature by a certificate that nobody checked proves nothing, and checking it would refuse the version 1
    /// certificates that many database servers make for themselves.
    fn check_signature(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.mode >= SslMode::VerifyCa {
            verify()
        } else {
            Ok(HandshakeSignatureValid::assertion())
        }
    }
}
