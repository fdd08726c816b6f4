//! One certificate authority per lab, for the API server, PostgreSQL and the functions.

use std::path::PathBuf;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
};

use super::process::Supervisor;

pub struct Pki {
    pub ca: String,
    /// Valid for `localhost` and `127.0.0.1`.
    pub server: Identity,
    pub client: Identity,
}

/// A certificate and its key, as PEM and as a folder with `ca.crt`, `tls.crt` and `tls.key`.
pub struct Identity {
    pub certificate: String,
    pub key: String,
    pub dir: PathBuf,
}

impl Pki {
    pub fn generate(host: &Supervisor) -> Result<Self> {
        let mut params = named("revroll lab CA", &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate()?;
        let ca = params.self_signed(&key)?.pem();
        let issuer = Issuer::new(params, key);
        let issue = |name: &str, hosts: &[&str], usage| -> Result<Identity> {
            let mut params = named(name, hosts)?;
            params.extended_key_usages = vec![usage];
            let key = KeyPair::generate()?;
            let (certificate, key) = (params.signed_by(&key, &issuer)?.pem(), key.serialize_pem());
            for (file, pem) in [
                ("ca.crt", &ca),
                ("tls.crt", &certificate),
                ("tls.key", &key),
            ] {
                host.write(&format!("tls/{name}/{file}"), pem)?;
            }
            Ok(Identity {
                certificate,
                key,
                dir: host.path("tls").join(name),
            })
        };
        let server = issue(
            "server",
            &["localhost", "127.0.0.1"],
            ExtendedKeyUsagePurpose::ServerAuth,
        )?;
        let client = issue(
            "client",
            &["crossplane"],
            ExtendedKeyUsagePurpose::ClientAuth,
        )?;
        Ok(Self { ca, server, client })
    }
}

impl Identity {
    pub fn for_grpc(&self) -> tonic::transport::Identity {
        tonic::transport::Identity::from_pem(&self.certificate, &self.key)
    }
}

fn named(name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params =
        CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

pub fn random_token() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}
